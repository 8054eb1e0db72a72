package catalogue

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubejet/kubejet/pkg/internal/fail"
)

// FileName is the name of a site's catalogue, which lies beside its inventory. Neither Ansible nor kubejet reads a .cfg file as a list of hosts.
const FileName = "kubejet-catalogue.cfg"

const (
	formatLine = "format 1"
	// maxFileSize is some twenty times the built-in tables.
	maxFileSize = 4 << 20
	fileHeading = `# The checksums of releases that are newer than kubejet, as their projects publish them.
# "kubejet catalogue update" writes this file. Keep it beside the inventory.
`
	writeAnew = "Delete the file, and have `kubejet catalogue update` write it anew on a machine with internet."
)

var rowForm = regexp.MustCompile(`^([a-z][a-z0-9-]*)\s+(\d+\.\d+\.\d+)\s+(\S+)\s+(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func parseRow(line string) (Row, bool) {
	cells := rowForm.FindStringSubmatch(strings.TrimSpace(line))
	if cells == nil {
		return Row{}, false
	}
	return Row{cells[1], cells[2], cells[3], cells[4]}, true
}

// Read adds the rows of a catalogue file. Source names it in messages.
// A row that contradicts a known one is an error, since one of the two would let a wrong file through.
func (c Checksums) Read(source string, file io.Reader) (Checksums, error) {
	invalid := func(where, cause, next string) (Checksums, error) {
		return c, &fail.Problem{Kind: fail.Usage, ID: "catalogue-invalid", Where: where, Cause: cause, Next: next}
	}
	content, err := io.ReadAll(io.LimitReader(unicode.UTF8BOM.NewDecoder().Reader(file), maxFileSize+1))
	if err != nil {
		return invalid(source, "cannot read the catalogue: "+err.Error(), "Make it a readable file.")
	}
	if len(content) > maxFileSize {
		return invalid(source, "the catalogue is larger than 4 MiB", writeAnew)
	}
	known := map[Row]string{}
	for _, row := range c {
		known[row.key()] = row.Checksum
	}
	rows, number := slices.Clone(c), 0
	for line := range strings.Lines(lineEnds.Replace(string(content))) {
		number++
		where := fmt.Sprintf("%s:%d", source, number)
		text := strings.Join(strings.Fields(line), " ")
		if text == "" || text[0] == '#' || text == formatLine {
			continue
		}
		if strings.HasPrefix(text, "format ") {
			return invalid(where, "the catalogue is not in format 1, the only one that this kubejet reads", "Use a newer kubejet.")
		}
		row, valid := parseRow(text)
		if !valid {
			return invalid(where, "this line of the catalogue is not a name, a version, a processor and a checksum", writeAnew)
		}
		switch other := cmp.Or(Checksum(row.Name, row.Version, row.Variant), known[row.key()]); other {
		case "":
			known[row.key()], rows = row.Checksum, append(rows, row)
		case row.Checksum:
		default:
			return invalid(where, fmt.Sprintf("the catalogue gives %s another checksum than the known %s", row.Title(), other),
				writeAnew+" The checksum of a build of your own goes into the inventory.")
		}
	}
	return rows.Sorted(), nil
}

// key returns the row without its checksum, for use as a map key.
func (r Row) key() Row { return Row{Name: r.Name, Version: r.Version, Variant: r.Variant} }

// Sorted is the rows by name, and then from the oldest version to the newest.
func (c Checksums) Sorted() Checksums { return slices.SortedFunc(slices.Values(c), compareRows) }

// Lines are the rows in order, as a file has them.
func (c Checksums) Lines() (lines []string) {
	for _, row := range c.Sorted() {
		lines = append(lines, row.String())
	}
	return lines
}

// File is the content of a catalogue file with these rows.
func (c Checksums) File() []byte {
	return []byte(fileHeading + strings.Join(append([]string{formatLine}, c.Lines()...), "\n") + "\n")
}
