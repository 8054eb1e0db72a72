package inventory

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/vault"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

const maxFileSize = 64 << 20

var errTooLarge = fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)

// document is the text of a file, decrypted and with plain line ends.
type document struct {
	name, text string
	vaulted    bool
	// sealed is a vaulted file's text as it is stored. A hash of the plain text would let a password be guessed.
	sealed string
	// unnumbered is set where a line's number would tell the user nothing.
	unnumbered bool
}

func (d document) at(line int) Position {
	if d.unnumbered {
		return Position{File: d.name}
	}
	return Position{d.name, line}
}

func readLimited(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileSize {
		return "", errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return "", errTooLarge
	}
	return string(data), err
}

func unreadable(path string, err error) *fail.Problem {
	if errors.Is(err, errTooLarge) {
		return problem("limit", Position{File: path}, "Split it, or move it out of the inventory.", "cannot read this: %v", err)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return problem("unreadable", Position{File: path}, "Check the path and its permissions.", "cannot read this: %v", err)
}

func (inv *Inventory) readDocument(path string) (document, *fail.Problem) {
	text, err := readLimited(path)
	if err != nil {
		return document{}, unreadable(path, err)
	}
	doc := document{name: path}
	if p := doc.setText(text); p != nil || !vault.IsEncrypted(doc.text) {
		return doc, p
	}
	doc.vaulted, doc.sealed = true, doc.text
	text, p := inv.keyring.decrypt(doc.text, Position{File: path}, "this file")
	if p != nil {
		return doc, p
	}
	p = doc.setText(text)
	return doc, p
}

var varsPath = regexp.MustCompile(`(?:(?:group|host)_vars/.*|[^/]*)$`)

// load is readDocument for a part of the inventory itself.
func (l *loader) load(path string) (document, *fail.Problem) {
	doc, p := l.readDocument(path)
	l.sum(doc)
	return doc, p
}

func (l *loader) sum(doc document) {
	l.sums = append(l.sums, fmt.Sprintf("%s %x", varsPath.FindString(doc.name), sha256.Sum256([]byte(cmp.Or(doc.sealed, doc.text)))))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (d *document) setText(text string) *fail.Problem {
	// UTF-16 without a mark is valid UTF-8 but for its NUL bytes.
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		line := 1
		for each := range strings.Lines(text) {
			if !utf8.ValidString(each) || strings.Contains(each, "\x00") {
				break
			}
			line++
		}
		return problem("encoding", d.at(line), "Save the file as UTF-8.", "this is not UTF-8 text")
	}
	d.text = lineEnds.Replace(strings.TrimPrefix(text, "\ufeff"))
	return nil
}

var misplacedVault = regexp.MustCompile(`^(?:(?:---|#.*)?[ \t]*\n)+\$ANSIBLE_VAULT;`)

// parseYAML also reads JSON.
func (l *loader) parseYAML(doc document) (any, *fail.Problem) {
	if at := misplacedVault.FindStringIndex(doc.text); at != nil {
		return nil, problem("vault-damaged", doc.at(1+strings.Count(doc.text[:at[1]], "\n")), "Remove the lines before $ANSIBLE_VAULT.",
			"a vault's header must be the first line of its file")
	}
	value, duplicates, err := yaml11.Parse(doc.text)
	if fault, ok := errors.AsType[*yaml11.Error](err); ok {
		id := "syntax"
		if fault.Limit {
			id = "limit"
		}
		return nil, problem(id, doc.at(fault.Line), fault.Next, "%s", fault.Cause)
	}
	for _, duplicate := range duplicates {
		l.warn(problem("duplicate-key", doc.at(duplicate.Line), "Remove one of the two.",
			"%s is also set on line %d; only this later one counts", duplicate.Key, duplicate.Earlier))
	}
	return value, nil
}

// definitions turns a map of a document into variables.
func (l *loader) definitions(doc document, values *py.Dict) []*definition {
	var all []*definition
	for _, entry := range values.Entries() {
		all = append(all, l.define(doc, py.KeyText(entry.Key), entry.Value, entry.Line))
	}
	return all
}

func (l *loader) define(doc document, name string, value any, line int) *definition {
	if hasNoBreakSpace(name) {
		l.warn(problem("no-break-space", doc.at(line), "Replace it with a plain space.", "a no-break space is read as part of this variable's name"))
	}
	if doc.vaulted {
		l.keyring.rememberAll(value)
	}
	return define(name, value, doc.at(line), doc.vaulted)
}

// hasNoBreakSpace finds what text copied from a web page often has for a space.
func hasNoBreakSpace(text string) bool { return strings.ContainsRune(text, '\u00a0') }
