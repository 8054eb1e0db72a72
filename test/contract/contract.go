// Package contract holds the checks that keep scripts working from one release to the next.
package contract

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Keep compares what is offered with the recorded lines. With update it records what is new; a line is never taken out.
func Keep(path string, offered []string, update bool) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	recorded := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	for _, line := range recorded {
		if !slices.Contains(offered, line) {
			err = errors.Join(err, fmt.Errorf("users were promised this, and it is gone: %s", line))
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded, offered))))
	if update {
		return errors.Join(err, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	}
	if added := slices.DeleteFunc(all, func(line string) bool { return slices.Contains(recorded, line) }); len(added) > 0 {
		err = errors.Join(err, fmt.Errorf("run this test with -update to record %q", added))
	}
	return err
}

// Validate checks a document against the schema in a file.
func Validate(schemaFile, document string) error {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
