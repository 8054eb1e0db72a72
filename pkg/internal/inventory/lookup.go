package inventory

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/pyre"
	"github.com/kubejet/kubejet/pkg/internal/inventory/vault"
)

// lookup is one of Ansible's lookup plugins. run gives the values for one term.
type lookup struct {
	options []string
	run     func(e *evaluation, term string, options *py.Dict) ([]any, error)
}

var lookups = map[string]lookup{
	"env":      {[]string{"default"}, lookupEnv},
	"file":     {[]string{"lstrip", "rstrip"}, lookupFile},
	"unvault":  {nil, lookupUnvault},
	"fileglob": {nil, lookupFileglob},
	"password": {[]string{"length", "chars", "seed"}, lookupPassword},
	"pipe":     {nil, lookupPipe},
	"lines":    {nil, lookupLines},
	"template": {[]string{"convert_data"}, lookupTemplate},
	"vars":     {[]string{"default"}, lookupVars},
	"varnames": {nil, lookupVarnames},
	"sequence": {nil, lookupSequence},

	"inventory_hostnames": {nil, lookupHostnames},
}

// Lookup runs a lookup for a template.
func (e *evaluation) Lookup(name string, terms []any, options *py.Dict) ([]any, error) {
	if run, known := listLookups[jinja.ShortName(name)]; known {
		if err := checkOptions(options, nil); err != nil {
			return nil, err
		}
		return run(terms)
	}
	plugin, known := lookups[jinja.ShortName(name)]
	if !known {
		return nil, &jinja.UnknownError{Kind: "lookup", Name: name, Known: slices.AppendSeq(slices.Sorted(maps.Keys(lookups)), maps.Keys(listLookups))}
	}
	if err := checkOptions(options, plugin.options); err != nil {
		return nil, err
	}
	var found []any
	for _, term := range terms {
		text, isText := term.(string)
		if !isText {
			return nil, fmt.Errorf("the lookup %s takes strings, not %s", name, py.TypeName(term))
		}
		values, err := plugin.run(e, text, options)
		if err != nil {
			return nil, err
		}
		found = append(found, values...)
	}
	return found, nil
}

func checkOptions(options *py.Dict, known []string) error {
	for _, option := range options.Keys() {
		if !slices.Contains(known, py.Str(option)) {
			return fmt.Errorf("the lookup's option %v is not supported", option)
		}
	}
	return nil
}

func lookupEnv(_ *evaluation, term string, options *py.Dict) ([]any, error) {
	name, _, _ := strings.Cut(strings.TrimSpace(term), " ")
	if value, set := os.LookupEnv(name); set {
		return []any{value}, nil
	}
	return []any{options.Or("default", "")}, nil
}

// findFile searches the working folder as Ansible searches the playbook's.
func findFile(name, subfolder string) string {
	name = jinja.ExpandHome(name)
	if inSubfolder := filepath.Join(subfolder, name); !filepath.IsAbs(name) {
		if _, err := os.Stat(inSubfolder); err == nil {
			return inSubfolder
		}
	}
	return name
}

type fetchKey struct{ kind, name string }

// fileText gives a file as it is, but decrypted.
func (e *evaluation) fileText(path string) (string, error) {
	inv := e.host.inventory
	text, err := once(&inv.fetched, fetchKey{"file", path}, func() (string, error) { return readLimited(path) })
	if err != nil {
		return "", fmt.Errorf("%w: %w", jinja.ErrLookupFailed, err)
	}
	if !vault.IsEncrypted(text) {
		return text, nil
	}
	e.out.vaulted = true
	text, p := inv.keyring.decrypt(text, Position{File: path}, "this file")
	if p != nil {
		return "", p
	}
	inv.keyring.remember(text)
	return text, nil
}

func lookupUnvault(e *evaluation, term string, _ *py.Dict) ([]any, error) {
	text, err := e.fileText(findFile(term, "files"))
	return []any{text}, err
}

func lookupFile(e *evaluation, term string, options *py.Dict) ([]any, error) {
	text, err := e.fileText(findFile(term, "files"))
	if py.Truthy(options.Or("lstrip", false)) {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if py.Truthy(options.Or("rstrip", true)) {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return []any{text}, err
}

func lookupFileglob(_ *evaluation, term string, _ *py.Dict) ([]any, error) {
	folder, err := filepath.Abs(findFile(filepath.Dir(term), "files"))
	if err != nil {
		return nil, err
	}
	names, err := jinja.Files(filepath.Join(folder, filepath.Base(term)))
	return py.Strings(names).Items, err
}

func lookupTemplate(e *evaluation, term string, options *py.Dict) ([]any, error) {
	const maxNesting = 20
	e.nesting++
	defer func() { e.nesting-- }()
	if e.nesting > maxNesting {
		return nil, fmt.Errorf("%w: template lookups nest more than %d deep", jinja.ErrLimit, maxNesting)
	}
	source, err := e.fileText(findFile(term, "templates"))
	if err != nil {
		return nil, err
	}
	template, err := jinja.CompileFile(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", term, err)
	}
	var value any
	if py.Truthy(options.Or("convert_data", true)) {
		value, err = template.Render(e)
	} else {
		value, err = template.RenderText(e)
	}
	return []any{value}, err
}

func (e *evaluation) commandOutput(command string) (string, error) {
	inv := e.host.inventory
	return once(&inv.fetched, fetchKey{"command", command}, func() (string, error) {
		output, complaints, err := runProgram(inv.ctx, "/bin/sh", "-c", command)
		if err != nil {
			return "", fmt.Errorf("%w: its command ended with %w: %s", jinja.ErrLookupFailed, err, complaints)
		}
		return output, nil
	})
}

func lookupPipe(e *evaluation, term string, _ *py.Dict) ([]any, error) {
	output, err := e.commandOutput(term)
	return []any{strings.TrimRightFunc(output, unicode.IsSpace)}, err
}

func lookupLines(e *evaluation, term string, _ *py.Dict) (lines []any, err error) {
	output, err := e.commandOutput(term)
	for line := range strings.Lines(output) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, err
}

func lookupVars(e *evaluation, term string, options *py.Dict) ([]any, error) {
	value, err := e.Resolve(term)
	undefined, isUndefined := value.(*jinja.Undefined)
	if !isUndefined {
		return []any{value}, err
	}
	if fallback := options.Or("default", nil); fallback != nil {
		return []any{fallback}, nil
	}
	return nil, undefined
}

func lookupVarnames(e *evaluation, term string, _ *py.Dict) (names []any, err error) {
	re, err := pyre.Compile(term, 0)
	if err != nil {
		return nil, err
	}
	for _, name := range (ownVars{e}).Keys() {
		if match, err := re.Find(name); err != nil {
			return nil, err
		} else if match != nil {
			names = append(names, name)
		}
	}
	return names, nil
}
