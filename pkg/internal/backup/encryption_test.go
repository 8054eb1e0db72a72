package backup_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/kubejet/kubejet/pkg/internal/backup"
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnEncryptedBackupOpensWithEachKeyAndNoOther(t *testing.T) {
	plain := pack(summed(entries()))
	t.Chdir(t.TempDir())
	identity := sure(age.GenerateX25519Identity())
	public, private, _ := ed25519.GenerateKey(nil)
	for name, content := range map[string]string{
		"recipients": "\ufeff# the safe\r\n" + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(sure(ssh.NewPublicKey(public))))) + "\r\n",
		"age":        "# created today\r\n" + identity.String() + "\r\n", "other": sure(age.GenerateX25519Identity()).String(),
		"ssh": string(pem.EncodeToMemory(sure(ssh.MarshalPrivateKey(private, "")))),
	} {
		sure(0, os.WriteFile(name, []byte(content), 0o600))
	}
	saved := sure(open(t, plain))
	saved.Recipients = sure(backup.ParseRecipients([]string{identity.Recipient().String(), "recipients"}))
	sure(0, saved.Save("backup"))
	for _, key := range []string{"age", "ssh"} {
		opened := sure(backup.Open("backup", sure(backup.ReadIdentities([]string{key}))...))
		if opened.Close(); opened.Checksum != saved.Checksum {
			t.Errorf("with the %s key it has other data", key)
		}
	}
	for _, keys := range [][]string{nil, {"other"}} {
		if _, err := backup.Open("backup", sure(backup.ReadIdentities(keys))...); !fail.Is(err, "backup-encrypted") {
			t.Errorf("with %v: %v", keys, err)
		}
	}
	content := sure(os.ReadFile("backup"))
	if _, err := backup.Read(bytes.NewReader(content[:len(content)-1]), "cut", "", identity); !fail.Is(err, "backup-damaged") {
		t.Errorf("cut short: %v", err)
	}
}

func TestWhatIsNoRecipientIsRefusedAndNotShown(t *testing.T) {
	for _, written := range []string{"", "no-such-file", "age1short", sure(age.GenerateX25519Identity()).String()} {
		if _, err := backup.ParseRecipients([]string{written}); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.12q gave %v", written, err)
		}
	}
}
