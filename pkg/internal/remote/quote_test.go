package remote

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// awkwardText mixes shell syntax with any bytes but NUL.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	syntax := rapid.SampledFrom([]string{"'", `"`, `\`, "\n", " ", "$(echo x)", "`echo x`", "$1", "${HOME}", ";", "*", "?", "[a]", "!", "~", "#", "-n", "--", "}", "%s", "я", "\x81", "\x01"})
	anyByte := rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) })
	return strings.Join(rapid.SliceOfN(rapid.OneOf(syntax, anyByte), 0, 12).Draw(t, "parts"), "")
})

func TestArgsAndPathsStayData(t *testing.T) {
	forEachLogin(t, func(t *testing.T, _ *server, _ *client, host *Host) {
		for seed := range 4 {
			args := rapid.SliceOfN(awkwardText, 80, 80).Example(seed)
			equal(t, fmt.Sprint("arguments of seed ", seed), run(t, host, `printf '%s\0' "$@"`, args...), strings.Join(args, "\x00")+"\x00")

			root := t.TempDir()
			folder, name := "d"+strings.ReplaceAll(args[0], "/", ""), strings.ReplaceAll(args[1], "/", "")+"f"
			noError(t, host.Upload(t.Context(), filepath.Join(root, folder, name), 0o644, strings.NewReader(args[2])))
			equal(t, "all that the upload made", run(t, host, `cd "$1"; find . -print0; cat ./*/.*f ./*/*f 2>/dev/null || true`, root),
				".\x00./"+folder+"\x00./"+folder+"/"+name+"\x00"+args[2])
		}
	})
}

func TestNULInAnArgumentIsRefused(t *testing.T) {
	_, err := scriptInput(Command{Name: "probe", Args: []string{"a\x00b"}})
	contains(t, fmt.Sprint(err), "NUL")
}

func TestNoPartOfACutScriptRuns(t *testing.T) {
	t.Parallel()
	made := filepath.Join(t.TempDir(), "made")
	input := must(scriptInput(Command{Script: `: >"$1"` + "\ntrue", Args: []string{made}}))
	_, text, _ := strings.Cut(input, "\n")
	for size := range len(text) + 1 {
		_ = exec.Command("sh", "-c", `eval "$1"`, "sh", text[:size]).Run()
		_, err := os.Stat(made)
		equal(t, fmt.Sprintf("ran with %d of %d bytes", size, len(text)), err == nil, size == len(text))
	}
}
