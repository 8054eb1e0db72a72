package remote

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func checkUploads(t *testing.T, host *Host) {
	t.Helper()
	for _, size := range []int{0, 10, 2<<20 + 1} {
		content, target := noise(size), filepath.Join(t.TempDir(), "a", "b", "file")
		noError(t, host.Upload(t.Context(), target, 0o640, strings.NewReader(content)))
		equal(t, "content", string(must(os.ReadFile(target))) == content, true)
		equal(t, "owners and modes", run(t, host, `cd "${1%/b/file}"; find . -exec stat -c '%n %u:%g %a' {} +`, target), ". 0:0 755\n./b 0:0 755\n./b/file 0:0 640\n")
	}
}

func TestUploadSetsOwnerAndModes(t *testing.T) {
	forEachLogin(t, func(t *testing.T, _ *server, _ *client, host *Host) {
		checkUploads(t, host)
		if err := host.Upload(t.Context(), t.TempDir(), 0o644, strings.NewReader("")); err == nil {
			t.Error("a file took the place of a folder")
		}
	})
}

func TestUploadUsesSFTPOnlyWhereItWorks(t *testing.T) {
	for name, each := range map[string]struct {
		spec  serverSpec
		works bool
	}{
		"strict umask": {serverSpec{noSFTP: true, config: "Subsystem sftp internal-sftp -u 777"}, true},
		"none":         {serverSpec{noSFTP: true}, false},
		"wrong path":   {serverSpec{noSFTP: true, config: "Subsystem sftp /nowhere/sftp-server"}, false},
		"read-only":    {serverSpec{noSFTP: true, config: "Subsystem sftp internal-sftp -R"}, false},
		"chatty":       {serverSpec{noSFTP: true, config: "Subsystem sftp /bin/sh @DIR@/chatty", files: map[string]string{"chatty": "echo Welcome; exec cat >/dev/null"}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, each.spec)
			host := newClient(t).connect(s.target("root"))
			checkUploads(t, host)
			equal(t, "used SFTP", !host.noSFTP.Load() && s.logged("subsystem 'sftp'") > 0, each.works)
		})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

func TestCutUploadKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	for _, user := range []string{"root", userAsked} {
		path := newWire(t, s)
		host := newClient(t).connect(path.reroute(s.target(user)))
		target := filepath.Join(t.TempDir(), "file")
		writeFile(t, target, "old", 0o644)
		upload := func(ctx context.Context, end io.Reader) error {
			return host.Upload(ctx, target, 0o644, io.MultiReader(strings.NewReader(noise(1<<20)), end))
		}
		tidy := func() bool { return len(must(os.ReadDir(filepath.Dir(target)))) == 1 }

		err := upload(t.Context(), iotest.ErrReader(io.ErrUnexpectedEOF))
		equal(t, user+": a short source fails", errors.Is(err, io.ErrUnexpectedEOF), true)
		eventually(t, "the temp file is gone", tidy)

		ctx, cancel := context.WithCancel(t.Context())
		err = upload(ctx, readerFunc(func([]byte) (int, error) { cancel(); <-t.Context().Done(); return 0, io.EOF }))
		equal(t, user+": cancelled", errors.Is(err, context.Canceled), true)
		eventually(t, "the temp file is gone", tidy)

		err = upload(t.Context(), readerFunc(func([]byte) (int, error) { path.cut(); return 0, io.EOF }))
		equal(t, user+": lost", IsLost(err), true)
		eventually(t, "the script has ended", func() bool { return user == "root" || tidy() })
		equal(t, "content", string(must(os.ReadFile(target))), "old")
	}
}
