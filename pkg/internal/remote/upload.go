package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"
)

const (
	// Below sftpThreshold the round trips that SFTP adds cost more than the transfer.
	sftpThreshold = 256 << 10
	// sftpRequests of 32 KiB each keep sshd's window of 2 MiB full.
	sftpRequests = 128
	sftpTimeout  = 10 * time.Second
	// The leading dot hides the file from the kubelet and from others that watch a folder.
	tempPrefix = ".kubejet-upload-"
)

// The upload scripts take the target, its folder, the temp file and the mode.
const (
	createTemp = `
mkdir -p -- "$2"
# A power cut leaves a temp file behind.
for old in "$2"/` + tempPrefix + `*; do
	[ ! -e "$old" ] || find "$old" -mmin +60 -delete 2>/dev/null || true
done
(umask 077 && set -C && : >"$3")
`
	removeTempOnExit = `
trap 'rm -f -- "$3"' EXIT
trap 'exit 1' HUP TERM PIPE
`
	// The checksum is the last 64 bytes of the stream, so a stream that is cut short fails the check.
	receiveContent = `
cat >"$3"
sum=$(tail -c 64 -- "$3")
truncate -s -64 -- "$3"
`
	commitTemp = `
if [ "$(sha256sum <"$3")" != "$sum  -" ]; then
	echo "the content did not arrive whole" >&2
	exit 1
fi
chown 0:0 -- "$3"
chmod "$4" -- "$3"
sync -- "$3"
mv -fT -- "$3" "$1"
`
)

// Upload writes a file owned by root, and makes missing parents with mode 0755. The file gets its name only once
// its checksum has been verified on the host.
func (h *Host) Upload(ctx context.Context, target string, mode fs.FileMode, content io.Reader) error {
	if !path.IsAbs(target) {
		return fmt.Errorf("%s: cannot upload to %q: the path is not absolute", h.Name(), target)
	}
	folder, _ := path.Split(target)
	temp := folder + tempPrefix + rand.Text()
	command := Command{Name: "upload " + target, Args: []string{target, folder, temp, octal(mode)}}
	sum := sha256.New()
	buffered := bufio.NewReaderSize(io.TeeReader(content, sum), sftpThreshold)

	if h.mayUseSFTP() {
		large, err := holdsAtLeast(ctx, buffered, sftpThreshold)
		if err != nil {
			return fmt.Errorf("%s: reading the input of %s: %w", h.Name(), command.Name, err)
		}
		if large {
			if err := h.uploadBySFTP(ctx, command, temp, buffered, sum); !errors.Is(err, errNoSFTP) {
				return err
			}
		}
	}
	command.Script = removeTempOnExit + createTemp + receiveContent + commitTemp
	command.Stdin = io.MultiReader(buffered, &checksumReader{sum: sum})
	_, err := h.Run(ctx, command)
	return err
}

// errNoSFTP means that no content has been read, and a plain command should carry it.
var errNoSFTP = errors.New("SFTP cannot be used")

// mayUseSFTP is false for any login but root's, since sshd serves SFTP as the user who logged in.
func (h *Host) mayUseSFTP() bool { return h.loginUser() == "root" && !h.noSFTP.Load() }

func holdsAtLeast(ctx context.Context, content *bufio.Reader, size int) (bool, error) {
	peeked := make(chan error, 1)
	go func() {
		_, err := content.Peek(size)
		peeked <- err
	}()
	select {
	case err := <-peeked:
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		return err == nil, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (h *Host) uploadBySFTP(ctx context.Context, command Command, temp string, content io.Reader, sum hash.Hash) error {
	command.Script = createTemp
	if _, err := h.Run(ctx, command); err != nil {
		return err
	}
	written := make(chan error, 1)
	supervised, alive, release := h.supervise(ctx, command, &tail{})
	defer release()
	go func() { written <- h.writeBySFTP(supervised, temp, io.TeeReader(content, alive)) }()
	var err error
	select {
	case err = <-written:
	case <-supervised.Done():
		err = supervised.Err()
	}
	if err = orHung(supervised, err); err == nil {
		command.Script = removeTempOnExit + "sum=$5" + commitTemp
		command.Args = append(command.Args, hex.EncodeToString(sum.Sum(nil)))
		_, err = h.Run(ctx, command)
		return err
	}

	// If this fails too, a later upload to the folder removes the file.
	command.Script = removeTempOnExit
	switch {
	case supervised.Err() != nil:
		h.pool.tidyUp(func(ctx context.Context) { _, _ = h.Run(ctx, command) })
	case !IsLost(err):
		_, _ = h.Run(ctx, command)
	}
	return err
}

func (h *Host) writeBySFTP(ctx context.Context, temp string, content io.Reader) error {
	h.mu.Lock()
	link := h.reserveSession()
	h.mu.Unlock()
	if link == nil {
		return errNoSFTP
	}
	server, err := h.startReserved(link, "subsystem", "sftp")
	if err != nil {
		return errNoSFTP
	}
	conn := asConn(server.stdout, server.stdin, server.stop)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// A missing subsystem, a read-only one and a login script that prints text all fail here.
	_ = conn.SetDeadline(time.Now().Add(sftpTimeout))
	var file *sftp.File
	client, err := sftp.NewClientPipe(conn, conn, sftp.UseConcurrentWrites(true), sftp.MaxConcurrentRequestsPerFile(sftpRequests))
	if err == nil {
		file, err = client.OpenFile(temp, os.O_WRONLY)
	}
	if err != nil {
		if ctx.Err() == nil && link.alive.Err() == nil {
			h.noSFTP.Store(true)
		}
		return errNoSFTP
	}
	_ = conn.SetDeadline(time.Time{})

	source := &errorTrap{reader: content, abandoned: ctx.Done()}
	if _, err = file.ReadFromWithConcurrency(source, sftpRequests); err == nil {
		// The SFTP library may treat a reader's unexpected EOF as a normal end, so check the reader's own error.
		err = cmp.Or(source.err, file.Close())
	}
	if err == nil {
		return nil
	}
	if lost := link.check(); lost != nil {
		return lost
	}
	return fmt.Errorf("%s: uploading to %s: %w", h.Name(), temp, err)
}

// checksumReader yields the hex checksum as it stands at the first Read.
type checksumReader struct {
	sum  hash.Hash
	text io.Reader
}

func (c *checksumReader) Read(data []byte) (int, error) {
	if c.text == nil {
		c.text = strings.NewReader(hex.EncodeToString(c.sum.Sum(nil)))
	}
	return c.text.Read(data)
}

func octal(mode fs.FileMode) string {
	bits := mode & 0o7777
	for flag, bit := range map[fs.FileMode]fs.FileMode{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return fmt.Sprintf("%04o", uint32(bits))
}
