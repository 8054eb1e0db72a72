package inventory

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

const maxPasswordLength = 4096

// characterSets are those of Python's string module, less the quotes, which Ansible leaves out.
var characterSets = map[string]string{
	"ascii_letters":   letters,
	"ascii_lowercase": letters[:26],
	"ascii_uppercase": letters[26:],
	"digits":          "0123456789",
	"octdigits":       "01234567",
	"hexdigits":       "0123456789abcdefABCDEF",
	"punctuation":     "!#$%&()*+,-./:;<=>?@[\\]^_`{|}~",
}

// lookupPassword reads the file if it exists. Where Ansible would create it, the password lasts for this run only.
func lookupPassword(e *evaluation, term string, options *py.Dict) ([]any, error) {
	words := strings.Split(term, " ")
	options = options.Clone()
	for len(words) > 1 {
		name, value, found := strings.Cut(words[len(words)-1], "=")
		if found {
			options.Set(name, strings.Trim(value, `"'`))
		} else if name != "" {
			break
		}
		words = words[:len(words)-1]
	}
	if err := checkOptions(options, []string{"length", "chars", "seed"}); err != nil {
		return nil, err
	}
	inv, path := e.host.inventory, jinja.ExpandHome(strings.Join(words, " "))
	key := fetchKey{"password", path}
	if path == os.DevNull {
		// This asks for a new password each time, so two variables must not get the same one.
		key.name = fmt.Sprint(e.variable.name, e.passwords, py.Repr(options))
		e.passwords++
	}
	password, err := once(&inv.fetched, key, func() (string, error) {
		stored, err := readLimited(path)
		if path == os.DevNull || errors.Is(err, fs.ErrNotExist) {
			return newPassword(options)
		}
		stored = strings.TrimRight(stored, " \t\r\n")
		if salt := strings.LastIndex(stored, " salt="); salt >= 0 {
			stored = stored[:salt]
		}
		return stored, err
	})
	inv.keyring.remember(password)
	return []any{password}, err
}

func newPassword(options *py.Dict) (string, error) {
	length, err := strconv.Atoi(py.Str(options.Or("length", 20)))
	if err != nil || length < 1 || length > maxPasswordLength {
		return "", fmt.Errorf("the length of a password is a number from 1 to %d", maxPasswordLength)
	}
	sets, isList := options.Or("chars", py.NewList("ascii_letters", "digits", ".,:-_")).(*py.List)
	if !isList {
		text := py.Str(options.Or("chars", nil))
		if sets = py.Strings(strings.Split(text, ",")); strings.Contains(text, ",,") {
			sets.Items = append([]any{","}, sets.Items...)
		}
	}
	var alphabet []rune
	for _, set := range sets.Items {
		alphabet = append(alphabet, []rune(cmp.Or(characterSets[py.Str(set)], py.Str(set)))...)
	}
	if len(alphabet) == 0 {
		return "", errors.New("the password has no characters to choose from")
	}
	password := make([]rune, length)
	if seed := options.Or("seed", nil); seed != nil {
		below := jinja.Seeded(py.Str(seed))
		for i := range password {
			password[i] = alphabet[below(len(alphabet))]
		}
		return string(password), nil
	}
	for i := range password {
		index, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return "", err
		}
		password[i] = alphabet[index.Int64()]
	}
	return string(password), nil
}
