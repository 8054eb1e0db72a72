package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	fenced  = regexp.MustCompile("(?s)```.*?```")
	comment = regexp.MustCompile(` +# .*`)
	inline  = regexp.MustCompile("`[^`]+`")
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func pages(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern)
		if paths = append(paths, found...); len(found) == 0 {
			t.Fatal("nothing matches " + pattern)
		}
	}
	return paths
}

// code is a page's blocks in their order, less their comments, and then all that it has in backticks.
func code(page string) []string {
	spans := inline.FindAllString(fenced.ReplaceAllString(page, ""), -1)
	return append(fenced.FindAllString(comment.ReplaceAllString(page, ""), -1), slices.Compact(slices.Sorted(slices.Values(spans)))...)
}

func TestRussianPagesHaveTheEnglishCommands(t *testing.T) {
	originals := pages(t, "../README.md", "runbooks/*.md")
	if translations := pages(t, "ru/*.md", "ru/runbooks/*.md"); len(translations) != len(originals) {
		t.Errorf("%d pages have %d translations", len(originals), len(translations))
	}
	for _, path := range originals {
		english, russian := code(read(t, path)), read(t, "ru/"+strings.TrimPrefix(path, "../"))
		if path == "../README.md" {
			// Its figures and its table of English pages are not translated.
			english = code(regexp.MustCompile(`(?s)\nOn five lab hosts.*?\n\n|\| Page \| For \|.*`).ReplaceAllString(read(t, path), ""))
		}
		if diff := cmp.Diff(english, code(russian)); diff != "" || !strings.Contains(russian, "model-translated") {
			t.Errorf("%s (-English +Russian):\n%s", path, diff)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	punctuation := regexp.MustCompile(`[^\pL\d _-]`)
	for _, path := range pages(t, "../*.md", "*.md", "runbooks/*.md", "ru/*.md", "ru/runbooks/*.md") {
		for _, match := range link.FindAllStringSubmatch(inline.ReplaceAllString(fenced.ReplaceAllString(read(t, path), ""), ""), -1) {
			target := filepath.Join(filepath.Dir(path), match[1])
			if match[1] == "" {
				target = path
			}
			_, err := os.Stat(target)
			if err != nil || match[2] != "" && !slices.ContainsFunc(strings.Split(read(t, target), "\n"), func(line string) bool {
				heading := strings.TrimSpace(punctuation.ReplaceAllString(strings.ToLower(line), ""))
				return strings.HasPrefix(line, "#") && strings.ReplaceAll(heading, " ", "-") == match[2]
			}) {
				t.Errorf("%s: %s leads nowhere", path, match[0])
			}
		}
	}
}
