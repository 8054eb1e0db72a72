package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

// listLookups take all their terms at once, and terms that are not strings.
var listLookups = map[string]func(terms []any) ([]any, error){
	"dict":        lookupDict,
	"first_found": lookupFirstFound,
}

var (
	shortSequence  = regexp.MustCompile(`^(?:(\d+)-)?(\d+)(?:/(\d+))?(?::(.+))?$`)
	sequenceFormat = regexp.MustCompile(`^[^%]*%0?\d{0,2}[dxXo][^%]*$`)
)

func lookupDict(terms []any) (items []any, err error) {
	for _, term := range terms {
		dict, isMap := term.(*py.Dict)
		if !isMap {
			return nil, fmt.Errorf("the lookup dict takes maps, not %s", py.TypeName(term))
		}
		for _, entry := range dict.Entries() {
			items = append(items, py.NewDict("key", entry.Key, "value", entry.Value))
		}
	}
	return items, nil
}

func lookupFirstFound(terms []any) ([]any, error) {
	for _, term := range terms {
		switch term := term.(type) {
		case *py.List:
			if found, err := lookupFirstFound(term.Items); !errors.Is(err, jinja.ErrLookupFailed) {
				return found, err
			}
		case string:
			path := findFile(term, "files")
			if _, err := os.Stat(path); err == nil {
				path, err = filepath.Abs(path)
				return []any{path}, err
			}
		default:
			return nil, fmt.Errorf("the lookup first_found takes paths or lists of them, not %s", py.TypeName(term))
		}
	}
	return nil, fmt.Errorf("%w: none of the files exists", jinja.ErrLookupFailed)
}

// lookupHostnames differs from --limit: it keeps the order of the pattern, and a name may match nothing.
func lookupHostnames(e *evaluation, term string, _ *py.Dict) ([]any, error) {
	inv := e.host.inventory
	var order []*Host
	var terms []string
	for _, each := range splitPattern(term) {
		hosts, p := inv.matchTerm(strings.TrimLeft(each, "!&"))
		switch {
		case p != nil && p.ID != "inventory-no-match":
			return nil, errors.New(p.Cause)
		case len(hosts) == 0 && each[0] == '&':
			return nil, nil
		case each[0] != '!' && each[0] != '&':
			order, terms = append(order, hosts...), append(terms, groupAll)
		case p == nil:
			terms = append(terms, each)
		}
	}
	hosts, _ := inv.selectHosts(terms) // Each term has just been matched.
	if !slices.Contains(terms, groupAll) {
		order = hosts
	}
	var names []any
	selected := hostSet(hosts)
	for _, host := range order {
		if selected[host] {
			names, selected[host] = append(names, host.name), false
		}
	}
	return names, nil
}

// lookupSequence reads "start=1 end=9 stride=2 format=n%02d", or the short form "1-9/2:n%02d".
func lookupSequence(_ *evaluation, term string, _ *py.Dict) (items []any, err error) {
	if parts := shortSequence.FindStringSubmatch(term); parts != nil {
		term = fmt.Sprintf("start=%s end=%s stride=%s format=%s", cmp.Or(parts[1], "1"), parts[2], cmp.Or(parts[3], "1"), cmp.Or(parts[4], "%d"))
	}
	unreadable := errors.New("write a sequence as in 'start=1 end=9 stride=2 format=node%02d', or with count for end")
	numbers, format := map[string]int{"start": 1, "stride": 1}, "%d"
	for word := range strings.FieldsSeq(term) {
		name, text, _ := strings.Cut(word, "=")
		switch number, err := strconv.ParseInt(text, 10, 32); {
		case name == "format" && sequenceFormat.MatchString(text):
			format = text
		case err == nil && slices.Contains([]string{"start", "end", "count", "stride"}, name):
			numbers[name] = int(number)
		default:
			return nil, unreadable
		}
	}
	start, stride := numbers["start"], numbers["stride"]
	end, hasEnd := numbers["end"]
	count, hasCount := numbers["count"]
	if hasEnd == hasCount || stride == 0 || hasEnd && (end-start)*stride < 0 {
		return nil, unreadable
	}
	if hasEnd {
		count = (end-start)/stride + 1
	}
	if count > maxHosts {
		return nil, fmt.Errorf("%w: a sequence has more than %d items", jinja.ErrLimit, maxHosts)
	}
	for i := range count {
		items = append(items, fmt.Sprintf(format, start+i*stride))
	}
	return items, nil
}
