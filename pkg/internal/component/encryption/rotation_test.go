package encryption_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/encryption"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fake/sim"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// servers plays three control planes' files and what etcd holds, under each name and secret that it was written with.
type servers struct {
	encryption.Rotation
	stored map[configfile.Key]bool
	hosts  map[string]remote.Runner
}

func newServers(forKubespray bool) *servers {
	s := &servers{Rotation: encryption.Rotation{Path: "/keys", Configs: map[string]configfile.Encryption{}, ForKubespray: forKubespray}, hosts: map[string]remote.Runner{}}
	first := configfile.NewEncryption(&spec.Encryption{Algorithm: "aescbc", Resources: []string{"secrets"}}, "old").Writing()
	for _, name := range []string{"cp1", "cp2", "cp3"} {
		s.Configs[name], s.hosts[name] = first, writer{name: name, servers: s}
		s.Targets = append(s.Targets, converge.Target{Node: &spec.Node{Machine: &spec.Machine{Name: name}}, Seen: &facts.Host{}})
	}
	s.stored = map[configfile.Key]bool{first.AllKeys()[0]: true}
	return s
}

// writer takes the new file, and fails the restart that follows, which this test has no use for.
type writer struct {
	remote.Runner
	name    string
	servers *servers
}

func (w writer) Run(_ context.Context, command remote.Command) (string, error) {
	archive, _ := io.ReadAll(command.Stdin)
	config, err := configfile.ReadEncryption(string(sim.Unpack(archive)["/keys"].Content))
	w.servers.Configs[w.name] = config
	return "", errors.Join(err, errWritten)
}

var errWritten = errors.New("written")

// run does one step, and then has every server store something and read all.
func (s *servers) run(t *testing.T, each step.Step) {
	if each.Host == "" {
		clear(s.stored)
	} else if err := each.Run(t.Context(), &step.Job{Step: &each, Host: s.hosts[each.Host]}); err.Error() != errWritten.Error() {
		t.Fatal(err)
	}
	for _, config := range s.Configs {
		s.stored[config.AllKeys()[0]] = true
	}
	for name, config := range s.Configs {
		for key := range s.stored {
			if !slices.Contains(config.AllKeys(), key) {
				t.Fatalf("after %s on %s, %s cannot read what was written with %s", each.Name, each.Host, name, key.Name)
			}
		}
	}
}

func TestARotationThatIsCutAnywhereLosesNothing(t *testing.T) {
	for forKubespray, name := range map[bool]string{false: "kubejet-2", true: "key"} {
		for cut := range len(newServers(forKubespray).Plan()) {
			s := newServers(forKubespray)
			for range 2 {
				before := s.Configs["cp1"].AllKeys()[0]
				for _, each := range s.Plan()[:cut] {
					s.run(t, each)
				}
				for _, each := range s.Plan() {
					s.run(t, each)
				}
				if after := s.Configs["cp3"].AllKeys(); len(after) != 1 || len(s.stored) != 1 || after[0].Secret == before.Secret {
					t.Fatalf("cut at %d: %d keys are left, or the old one is", cut, len(after))
				}
			}
			if got := s.Configs["cp2"].AllKeys()[0].Name; got != name {
				t.Errorf("cut at %d: the key is called %s, and not %s", cut, got, name)
			}
		}
	}
}
