package vault_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/inventory/vault"
)

// sealed is "sixteen bytes!!!" as ansible-vault 2.17.6 encrypts it for the id prod and the password "right".
const sealed = `$ANSIBLE_VAULT;1.2;AES256;prod
35363436323964386631656637386565656537363061363565366365663733323564393162306162
3435626432353638623631376532326264666339303331370a313065393065373230313461643933
65396635633662323536636563353330633639306631303566656463326365333635323230623438
3965306434303437630a376133646236653330626464323636303965303265333539353233333436
64383133356161386261333065386565333831646639623531353366316135373563
`

var passwords = [][]byte{[]byte("wrong"), []byte("right")}

func TestDecrypt(t *testing.T) {
	if plain, err := vault.Decrypt(sealed, passwords); plain != "sixteen bytes!!!" || err != nil {
		t.Errorf("got %q, %v", plain, err)
	}
	if _, err := vault.Decrypt(sealed, passwords[:1]); !errors.Is(err, vault.ErrWrongPassword) {
		t.Errorf("a wrong password gives %v", err)
	}
	if _, err := vault.Decrypt(strings.Replace(sealed, "AES256", "AES", 1), passwords); !errors.Is(err, vault.ErrDamaged) {
		t.Errorf("an unknown cipher gives %v", err)
	}
}

func FuzzDecrypt(f *testing.F) {
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, text string) {
		if plain, err := vault.Decrypt(text, passwords[1:]); err == nil && plain != "sixteen bytes!!!" {
			t.Errorf("altered text decrypts to %q", plain)
		}
	})
}
