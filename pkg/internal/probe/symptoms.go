package probe

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Symptoms reads the doctor's extra facts about a host, such as logs and disk use, which are too slow to read for every command.
func Symptoms(ctx context.Context, host remote.Runner, machine *spec.Machine) (*facts.Symptoms, error) {
	out, err := runScript(ctx, host, "examine", machine.BinDir, machine.StorageDir, machine.EtcdDir)
	if err != nil {
		return nil, unreadable(machine.Name, err)
	}
	return parseSymptoms(out), nil
}

func parseSymptoms(out string) *facts.Symptoms {
	seen := splitSections(out)
	symptoms := &facts.Symptoms{
		CNIPrograms: seen.set("cni-programs"), Running: seen.set("running"), KubeProxyConnected: seen.set("connected")["kube-proxy"],
		Drops: seen.quoted("drops"), Logs: map[string][]string{},
	}
	for heading := range seen {
		if name, isLog := strings.CutPrefix(heading, "log "); isLog {
			symptoms.Logs[name] = seen.quoted(heading)
		}
	}
	for _, line := range seen["disks"] {
		var disk facts.Disk
		var blockSize int64
		if _, err := fmt.Sscan(line, &disk.Bytes, &disk.FreeBytes, &blockSize, &disk.Inodes, &disk.FreeInodes, &disk.Dir); err == nil && disk.Bytes > 0 {
			disk.Bytes, disk.FreeBytes = disk.Bytes*blockSize, disk.FreeBytes*blockSize
			symptoms.Disks = append(symptoms.Disks, disk)
		}
	}
	return symptoms
}
