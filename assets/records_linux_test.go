package assets_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARewriteThatWasCutOffIsFinishedBeforeAnythingIsRead(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		key, certificate, tree := s.root+"/a.key", s.root+"/a.crt", s.state+"/incoming/rewrite"
		s.run("rewrite-files", nil, "read")
		for path, content := range map[string]string{key: "new key", certificate: "old", tree + key: "new key", tree + certificate: "new", tree + "/.ready": key + "\n" + certificate + "\n"} {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		if err := os.Chmod(certificate, 0o640); err != nil {
			t.Fatal(err)
		}
		s.run("rewrite-files", nil, "read", s.root+"/*.crt")
		content, _ := os.ReadFile(certificate)
		if info, err := os.Stat(certificate); err != nil || string(content) != "new" || info.Mode() != 0o640 {
			t.Errorf("the certificate is %q: %v, %v", content, info, err)
		}
		if _, err := os.Stat(tree); err == nil {
			t.Error("a copy of the key is left")
		}
	})
}

func TestTheHistoryIsBoundedAndLeavesABlankHostBlank(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		s.run("history", strings.NewReader("1\n"), "add", "3")
		if left, _ := os.ReadDir(s.state); len(left) > 0 {
			t.Fatalf("a blank host got %v", left)
		}
		s.run("rewrite-files", nil, "read")
		s.run("history", strings.NewReader("1\n2\n"), "add", "3")
		s.run("history", strings.NewReader("3\n4\n"), "add", "3")
		if content, _ := os.ReadFile(s.state + "/history"); string(content) != "2\n3\n4\n" {
			t.Errorf("it holds %q", content)
		}
	})
}
