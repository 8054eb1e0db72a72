package py_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
)

func FuzzLiteralReadsWhatReprWrites(f *testing.F) {
	for _, seed := range []string{`[1, -2.5e3, (3,), {'a': None}] # note`, `"it's" r'\d' '''a\x00\u20ac\101'''`, "0x_1f, 1_0."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, ok := py.Literal(text, true)
		printed := py.Repr(value)
		// Python cannot read its own inf back either.
		if !ok || !utf8.ValidString(text) || strings.Contains(printed, "inf") {
			t.Skip()
		}
		if again, ok := py.Literal(printed, false); !ok || !py.Equal(value, again) {
			t.Errorf("%q prints as %s, which reads as %s", text, printed, py.Repr(again))
		}
	})
}
