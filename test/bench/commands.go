package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A command is its words, in which DIR stands for a folder of the trial's, and the most that it may take of an install's time.
type command struct {
	words  string
	target float64
}

var (
	// reading are the commands that restart nothing.
	reading = []command{
		{"inventory check", 0.02}, {"explain locked", 0.02}, {"history", 0.05}, {"kubeconfig", 0.05}, {"access list", 0.05}, {"addon list", 0.05},
		{"certs check", 0.05}, {"etcd status", 0.05}, {"etcd backup DIR/backup.tgz", 0.1}, {"etcd verify DIR/backup.tgz", 0.05},
		{"mirror check", 0.1}, {"bundle create DIR/site.tar", 0.15}, {"bundle verify DIR/site.tar", 0.05}, {"doctor", 0.25},
	}
	changing = []command{
		{"etcd defrag --yes", 0.5}, {"node drain w2 --reason repair --yes", 0.25}, {"node return w2 --yes", 0.25}, {"node reboot w2 --yes", 1},
		{"node reboot cp2 --yes", 1.5}, {"encryption rotate --yes", 2}, {"certs rotate-ca --yes", 8},
	}
)

// tenants are 5,000 Secrets and as many ConfigMaps of 2 kB each, in 50 namespaces.
const tenants = `value=$(head -c 1536 /dev/urandom | base64 -w 0)
for space in {1..50}; do
  {
    echo "{apiVersion: v1, kind: Namespace, metadata: {name: team$space}}"
    for n in {1..100}; do
      printf -- '---\n{apiVersion: v1, kind: %s, metadata: {name: item%s, namespace: team%s}, data: {value: "%s"}}\n' Secret $n $space $value ConfigMap $n $space $value
    done
  } | kubectl create --validate=false -f - >/dev/null &
  ((space % 10)) || wait
done`

// otherCommands times them on a new cluster and again once tenants have filled it.
func (b *bench) otherCommands(ctx context.Context) (rows []row, err error) {
	const install = "install with encryption"
	t := b.newTrial(ctx, nodes...)
	t.use(bridge+"kube_encrypt_secret_data: true\n", oldVersion)
	t.list(planes, workers)
	t.timed(install, "apply", "--yes")

	for _, size := range []string{"", " with 10,000 objects"} {
		if size != "" {
			t.on(planes[0], tenants)
		}
		t.settle()
		for _, each := range slices.Concat(reading, changing) {
			name := strings.TrimSuffix(strings.ReplaceAll(each.words, "DIR/", ""), " --yes") + size
			for round := range b.rounds {
				// A node that is drained cannot be drained again, and a rotation is too long to repeat.
				if round == 0 || !strings.HasSuffix(each.words, "--yes") {
					dir := filepath.Join(t.Dir, fmt.Sprint(len(size), "-", round))
					t.do(func() error { return os.MkdirAll(dir, 0o700) })
					t.timed(name, strings.Fields(strings.ReplaceAll(each.words, "DIR", dir))...)
				}
			}
			rows = append(rows, b.times(name, install, each.target))
		}
	}
	return rows, t.err
}
