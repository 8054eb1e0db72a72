package assets_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubejet/kubejet/assets"
)

// sandbox runs the scripts that touch only what their arguments name, with their records in a temporary folder.
type sandbox struct {
	t           *testing.T
	shell       string
	root, state string
}

// eachShell tries dash, which is sh on Debian, and bash, which is sh on RHEL and SUSE.
func eachShell(t *testing.T, test func(*testing.T, sandbox)) {
	for _, shell := range []string{"dash", "bash"} {
		t.Run(shell, func(t *testing.T) {
			path, err := exec.LookPath(shell)
			if err != nil {
				t.Skip(err)
			}
			test(t, sandbox{t, path, t.TempDir(), t.TempDir()})
		})
	}
}

func (s sandbox) source(name string) string {
	content, err := assets.Files.ReadFile("host/" + name + ".sh")
	if err != nil {
		s.t.Fatal(err)
	}
	if name == "lib" {
		return strings.Replace(string(content), ". ./runtime.sh\n", s.source("runtime"), 1)
	}
	return string(content)
}

func (s sandbox) sh(stdin io.Reader, args ...string) error {
	command := &exec.Cmd{Path: s.shell, Args: append([]string{"sh"}, args...), Stdin: stdin, Dir: "/"}
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (s sandbox) try(name string, stdin io.Reader, args ...string) error {
	script := strings.ReplaceAll(strings.Replace(s.source(name), "\n. ./lib.sh\n", "\n"+s.source("lib"), 1), "/var/lib/kubejet", s.state)
	return s.sh(stdin, append([]string{"-euc", "umask 022\n" + script, name}, args...)...)
}

func (s sandbox) run(name string, stdin io.Reader, args ...string) {
	s.t.Helper()
	if err := s.try(name, stdin, args...); err != nil {
		s.t.Fatalf("%s: %v", name, err)
	}
}

func (s sandbox) write(path, content string) {
	s.t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // the write says what is wrong
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

type files map[string]string

// expect compares all the files under a folder.
func (s sandbox) expect(dir string, want files) {
	s.t.Helper()
	got := files{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			got[path] = string(content)
		}
		return err
	})
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		s.t.Errorf("%s: %v (-want +got):\n%s", dir, err, diff)
	}
}

// archive makes each file executable whose content starts with #!.
func archive(dir string, content files) *bytes.Buffer {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for name, text := range content {
		header := &tar.Header{Name: dir + "/" + name, Mode: 0o600, Size: int64(len(text))}
		if strings.HasPrefix(text, "#!") {
			header.Mode = 0o755
		}
		_ = writer.WriteHeader(header) // writes to memory cannot fail
		fmt.Fprint(writer, text)
	}
	writer.Close()
	return &buffer
}

func TestEveryScriptParses(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		entries, _ := assets.Files.ReadDir("host")
		if len(entries) == 0 {
			t.Fatal("found no script")
		}
		for _, entry := range entries {
			if err := s.sh(strings.NewReader(s.source(strings.TrimSuffix(entry.Name(), ".sh"))), "-n"); err != nil {
				t.Errorf("%s: %v", entry.Name(), err)
			}
		}
	})
}

func TestRollbackGoesToTheLastStateThatWorked(t *testing.T) {
	eachShell(t, func(_ *testing.T, s sandbox) {
		s.write(s.root+"/old file", "the site's")
		s.run("change", archive("."+s.root, files{"old file": "first", "dir/new": "first"}), "part", "check", "")
		s.expect(s.state+"/owed", files{"part": "", "check": ""})
		s.run("change", archive("."+s.root, files{"old file": "second"}), "part", "check", "")
		s.expect(s.root, files{"old file": "second", "dir/new": "first"})
		s.run("roll-back", nil, "part")
		s.expect(s.root, files{"old file": "the site's"})
		s.run("commit", nil, "part")
		s.expect(s.state+"/owed", files{"check": ""})
		s.expect(s.state+"/previous", files{})
	})
}

func TestPruningPutsBackWhatTheSiteHad(t *testing.T) {
	eachShell(t, func(_ *testing.T, s sandbox) {
		s.write(s.root+"/theirs", "the site's")
		for _, version := range []string{"first", "second"} {
			s.run("change", archive("."+s.root, files{"theirs": version, "ours": version, "kept": version}), "part", "", "")
			s.run("commit", nil, "part")
		}
		s.run("change", archive("", nil), "part", "", "", s.root+"/theirs", s.root+"/ours")
		s.expect(s.root, files{"theirs": "the site's", "kept": "second"})
		s.expect(s.state+"/owned", files{"part": s.root + "/kept\n"})
	})
}

func TestOnlyAVerifiedProgramIsInstalled(t *testing.T) {
	zipped := func(dir string) string {
		var buffer strings.Builder
		writer := gzip.NewWriter(&buffer)
		fmt.Fprint(writer, archive(dir, files{"tool": "#!tool", "LICENSE": "words"}))
		writer.Close()
		return buffer.String()
	}
	for shape, release := range map[string]string{"binary": "#!tool", "flat": zipped("."), "bin": zipped("bin")} {
		eachShell(t, func(t *testing.T, s sandbox) {
			target, source := s.root+"/bin", s.state+"/release"
			if shape == "binary" {
				target += "/tool"
			}
			fetch := func(content string) error {
				s.write(source, content)
				return s.try("fetch", strings.NewReader("url = file://"+strings.ReplaceAll(source, "#", "%23")), "download", "tool", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(release))), "1.0", shape, target)
			}
			if err := fetch(release[1:]); !strings.Contains(fmt.Sprint(err), "arrived with the checksum") {
				t.Errorf("%s: a wrong file gave %v", shape, err)
			}
			s.expect(s.state+"/incoming", files{})
			if err := fetch(release); err != nil {
				t.Fatal(err)
			}
			s.expect(s.root, files{})
			s.run("change", archive("", nil), "part", "", "tool")
			s.expect(s.root, files{"bin/tool": "#!tool"})
			if info, err := os.Stat(s.root + "/bin/tool"); err != nil || info.Mode() != 0o755 {
				t.Errorf("%s: the program is %v: %v", shape, info, err)
			}
		})
	}
}

func TestAPodThatIsStillStartingIsRemovedOnceItCanBe(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		remove := func(seconds string) error {
			const crictl = `#!/bin/sh
				if [ "$1" = pods ]; then ls pods
				elif rm starting 2>/dev/null; then echo 'container is in starting state' >&2; exit 1
				else rm "pods/$5"; fi`
			s.write(s.root+"/crictl", crictl)
			s.write(s.root+"/starting", "")
			s.write(s.root+"/pods/etcd", "")
			return s.sh(nil, "-euc", s.source("lib")+`cd "$1"; chmod +x crictl; PATH=$1:$PATH; remove_pods "$2"`, "sh", s.root, seconds)
		}
		if err := remove("0"); err == nil || !strings.Contains(err.Error(), "starting state") {
			t.Errorf("with no time to wait: want containerd's refusal, got %v", err)
		}
		if err := remove("60"); err != nil {
			t.Fatal(err)
		}
		s.expect(s.root+"/pods", files{})
	})
}

func TestAnUpgradeKeepsItsFirstBackupAndItsLast(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		dir := s.root + "/kubejet-before-upgrade"
		keep := func(name, content string) error {
			return s.try("keep-backup", strings.NewReader(content), dir+"/"+name+".tar.gz", "1", fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
		}
		for _, name := range []string{"v1.32.3-1", "v1.33.4-2", "v1.33.4-3", "v1.33.4-4"} {
			if err := keep(name, name); err != nil {
				t.Fatal(err)
			}
		}
		if err := keep("v1.33.4-5", "cut off"); err == nil {
			t.Error("a damaged backup was taken")
		}
		s.expect(dir, files{"v1.32.3-1.tar.gz": "v1.32.3-1", "v1.33.4-2.tar.gz": "v1.33.4-2", "v1.33.4-4.tar.gz": "v1.33.4-4"})
	})
}

func TestPartsThatShareFoldersAreCommittedAtOnce(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		const deep = "/a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/"
		var commits sync.WaitGroup
		want := files{}
		for part := range strings.SplitSeq("abcdefgh", "") {
			s.write(s.state+"/previous/"+part+"/.written"+deep+part, part)
			want[deep[1:]+part] = part
		}
		for _, part := range want {
			commits.Go(func() {
				if err := s.try("commit", nil, part); err != nil {
					t.Error(err)
				}
			})
		}
		commits.Wait()
		s.expect(s.state+"/written", want)
	})
}
