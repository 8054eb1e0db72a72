package pyre_test

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/inventory/pyre"
)

// FuzzReplace checks that any pattern and replacement give a text or an error, and that no match changes nothing.
func FuzzReplace(f *testing.F) {
	f.Add(`^v(?P<major>\d+)\.(\d+)\Z`, `\g<major>-\2\n`, "v1.35")
	f.Add(`(?i)[^]a-z\]]{,2}(?P<x>.)(?P=x)`, `\g<0>\\`, "12éé")
	f.Fuzz(func(t *testing.T, pattern, replacement, text string) {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return
		}
		if got, count, err := re.Replace(text, replacement, 0); err == nil && count == 0 && got != string([]rune(text)) && got != text {
			t.Errorf("%q became %q with no match", text, got)
		}
	})
}
