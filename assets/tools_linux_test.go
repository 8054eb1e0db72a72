package assets_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// These tests give a script stand-ins for the programs that it asks.

func (s sandbox) program(name, script string) {
	s.t.Helper()
	s.write(s.root+"/bin/"+name, "#!/bin/sh\n"+script)
	if err := os.Chmod(s.root+"/bin/"+name, 0o755); err != nil {
		s.t.Fatal(err)
	}
}

// output runs shell text in the sandbox's folder, with the stand-ins first on PATH.
func (s sandbox) output(script string, args ...string) string {
	s.t.Helper()
	if err := s.sh(nil, append([]string{"-euc", `cd "$0"; PATH=$0/bin:$PATH; exec >output` + "\n" + script, s.root}, args...)...); err != nil {
		s.t.Fatal(err)
	}
	content, _ := os.ReadFile(s.root + "/output") // the comparison shows a file that is missing
	return string(content)
}

func TestHealthIsAskedAgainAfterOneBadAnswer(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		s.program("curl", `echo "/readyz $(head -n 1 answers)"; sed -i 1d answers`)
		// The script gives up after two seconds, which a busy machine might reach.
		s.program("date", "echo 1")
		s.program("sleep", "")
		for answers, want := range map[string]string{"200 500": "200", "500 200 500": "500 200", "500 500 500 200": "500 500 500", "000 200": "000"} {
			s.write(s.root+"/answers", strings.ReplaceAll(answers, " ", "\n"))
			if got := strings.Fields(strings.ReplaceAll(s.output(s.source("lib")+"ask_health url"), "/readyz", "")); strings.Join(got, " ") != want {
				t.Errorf("with the answers %s it has seen %s", answers, got)
			}
		}
	})
}

func TestAServerThatRefusesAnonymousClientsIsAskedWithALogin(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		s.program("curl", `case "$*" in *--cert*) echo "/readyz $(cat status)" ;; *) echo '/readyz 401' ;; esac`)
		s.program("sleep", "")
		ask := func() string { return s.output(s.source("lib") + "api_login=login; ask_health url | tail -n 1") }
		if got := ask(); got != "/readyz 401\n" {
			t.Errorf("a worker has seen %q", got)
		}
		s.write(s.root+"/login.key", "")
		for _, status := range []string{"200", "500", "401"} {
			s.write(s.root+"/status", status)
			if got := ask(); got != "/readyz "+status+"\n" {
				t.Errorf("with the status %s a control plane has seen %q", status, got)
			}
		}
	})
}

func TestBackupsOnAMountAreToldFromLocalOnes(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		s.program("findmnt", `case $4 in nfs) echo /mnt/nfs ;; *) echo /var ;; esac`)
		for _, file := range []string{"nfs/etcd-backup-1-1.tar.gz", "disk/etcd-backup-1-1.tar.gz", "disk/v1.33.4-1-1.tar.gz", "disk/theirs.tar.gz", "other/theirs.tar.gz"} {
			s.write(s.root+"/"+file, "")
		}
		if got := s.output(s.source("backups"), "list", "nfs", "disk", "other"); !regexp.MustCompile(`^1 mount \d{10} nfs\n2 local \d{10} disk\n`).MatchString(got) || strings.Contains(got, "other") {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnImageWithNoEtcdutlRestoresWithEtcdctl(t *testing.T) {
	for _, tool := range []string{"etcdutl", "etcdctl"} {
		eachShell(t, func(_ *testing.T, s sandbox) {
			s.program("ctr", `shift 10; [ "$1" = `+tool+` ] || exit 1
				[ "$2" = version ] || { mkdir "$6"; echo "$1 $(cat "$4")" >"$6/db"; }`)
			s.run("etcd-unpack", strings.NewReader("data"), s.root+"/bin", s.root+"/etcd", "4", "etcd:3.5.0-0", "overlayfs", "")
			s.expect(s.root+"/etcd", files{"kubejet-restore/data/db": tool + " data\n"})
		})
	}
}
