package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/kubejet/kubejet/pkg/cli"
	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
)

func TestHelpFitsAConsoleAndHasAnExampleThatParses(t *testing.T) {
	for _, command := range commands(cli.Root()) {
		path := command.CommandPath()
		help := kubejet(t, append(strings.Fields(path)[1:], "--help")...).expect(t, 0, "Examples:\n  ").out
		for line := range strings.Lines(help) {
			if len(line) > 81 {
				t.Errorf("%s: this is wider than 80 columns: %s", path, line)
			}
		}
		examples := regexp.MustCompile(`kubejet ([^>)\n]*)`).FindAllStringSubmatch(command.Example, -1)
		if !strings.Contains(command.Example, path) {
			t.Errorf("%s has no example of its own", path)
		}
		for _, example := range examples {
			words, _ := shlex.Split(example[1])
			found, rest, err := cli.Root().Find(words)
			if err == nil {
				err = found.ParseFlags(rest)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func TestEveryCheckAndFindingIsExplained(t *testing.T) {
	ids := preflight.Waivable()
	for _, kind := range doctor.Kinds {
		ids = append(ids, kind.ID)
	}
	sources, _ := filepath.Glob("../internal/preflight/*.go")
	before := len(ids)
	for _, source := range sources {
		content, _ := os.ReadFile(source)
		for _, match := range regexp.MustCompile(`(?:refusal\(|ID: )"([a-z0-9-]+)"`).FindAllSubmatch(content, -1) {
			ids = append(ids, string(match[1]))
		}
	}
	if len(ids) == before {
		t.Fatal("the guards were not read")
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		kubejet(t, "explain", id).expect(t, 0, "\n  Next: ")
	}
}

func TestExplain(t *testing.T) {
	kubejet(t, "explain", "[Name-Taken]:").expect(t, 0, "Preflight checks\n  Fails when: The cluster has a node", "take it back (`kubejet explain a-reinstalled-host`)")
	kubejet(t, "explain", "disk-full").expect(t, 0, "FOLDER | sort -h | tail")
	t.Setenv("LC_ALL", "")
	t.Setenv("LC_MESSAGES", "")
	for locale, title := range map[string]string{"en_US.UTF-8": "# Add a node", "ru_RU.UTF-8": "# Добавить узел"} {
		t.Setenv("LANG", locale)
		kubejet(t, "explain", "add-a-node").expect(t, 0, title, "kubejet node add -i mycluster worker4")
		kubejet(t, "explain", "mirrors").expect(t, 0, "containerd_registries_mirrors")
	}
	kubejet(t, "explain", "kubelet_max_pods").expect(t, 0, "Default: `110`\n  Example:\n    kubelet_max_pods: ")
	kubejet(t, "explain", "kubelet_max_pod").expect(t, 2, "did you mean kubelet_max_pods?")
	kubejet(t, "explain", "--search", "disk", "full").expect(t, 0, "\n  disk-full: ")
	kubejet(t, "explain", "--search", "no such xyzzy").expect(t, 2, "Try fewer words")
	kubejet(t, "explain", "-o", "json").expect(t, 0, "lost-quorum", "ssh-unreachable").document(t)
	kubejet(t, "explain", "proxy-mising").expect(t, 2, "did you mean proxy-missing?")
	dir := t.TempDir()
	kubejet(t, "init", dir, "--host", closedPort(t)).expect(t, 0)
	kubejet(t, "plan", "-i", dir).expect(t, 3, "More: kubejet explain ssh-unreachable\n")
}

func TestManPages(t *testing.T) {
	dir := t.TempDir()
	kubejet(t, "__man", dir).expect(t, 0)
	if page, err := os.ReadFile(dir + "/kubejet-node-remove.1"); err != nil || !strings.Contains(string(page), "accept-data-loss") {
		t.Errorf("got %s, %v", page, err)
	}
}

func TestEveryKindOfBuildNamesItsCommit(t *testing.T) {
	const pseudo, unfilled = "v0.0.0-20260102030405-0123456789ab", "$Format:%H$\n"
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}
	for kind, each := range map[string]struct {
		build          debug.BuildInfo
		archived, want string
	}{
		"a checkout":           {debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}, Settings: checkout}, unfilled, "v1.2.3 abc"},
		"go install of a head": {debug.BuildInfo{Main: debug.Module{Version: pseudo}}, unfilled, pseudo + " 0123456789ab"},
		"go install of a tag":  {debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}}, unfilled, "v1.2.3 v1.2.3"},
		"a source archive":     {debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "abc v1.2.3\n", "v1.2.3 abc"},
		"another's program":    {debug.BuildInfo{Deps: []*debug.Module{{Path: "github.com/kubejet/kubejet", Version: pseudo}}, Settings: checkout}, unfilled, pseudo + " 0123456789ab"},
		"loose files":          {debug.BuildInfo{}, unfilled, "(devel) "},
	} {
		if version, commit := cli.Origin(&each.build, each.archived); version+" "+commit != each.want {
			t.Errorf("%s: got %s %s, want %s", kind, version, commit, each.want)
		}
	}
}
