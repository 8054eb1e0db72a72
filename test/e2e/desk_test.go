//go:build lab

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubejet/kubejet/test/cluster"
)

// desk is an admin's machine: a lab host, which has nothing of the checkout.
type desk struct {
	*world
	name string
}

var desks atomic.Int32

// newDesk has the lab's SSH key, and no kubejet yet.
func newDesk(w *world) desk {
	d := desk{w, fmt.Sprint("n", desks.Add(1))}
	d.reinstall(d.name)
	w.Cleanup(func() {
		if !kept(w.T) {
			_ = site.Host(d.name).Remove(running) // the lab's end does it too
		}
	})
	key := regexp.MustCompile(`private_key_file: (.*)`).FindSubmatch(w.read(w.file("inventory/group_vars/all/lab.yml")))[1]
	d.put(".ssh/id_ed25519", w.read(string(key)))
	return d
}

// put writes a file, by its path from root's home.
func (d desk) put(path string, content []byte) {
	mode := map[bool]string{true: "755", false: "600"}[strings.Contains(path, "bin/")]
	command := site.Script(running, "host", "run", d.name, "install -D -m "+mode+" /dev/stdin "+shellescape.Quote(path))
	command.Stdin = bytes.NewReader(content)
	if out, err := command.CombinedOutput(); err != nil {
		d.Fatalf("%v: %s", err, out)
	}
}

// labVariables are the mirror's, without the login.
func (d desk) labVariables() []byte {
	return regexp.MustCompile(`(?m)^ansible_.*\n`).ReplaceAll(d.read(d.file("inventory/group_vars/all/lab.yml")), nil)
}

// types runs commands in a terminal of 80 columns, and says yes to each question.
func (d desk) types(code int, commands string, texts ...string) {
	d.Helper()
	command := site.Script(running, "host", "run", d.name, "TERM=xterm script -qec "+shellescape.Quote("stty cols 80 rows 24; sh -ec "+shellescape.Quote(commands))+" /dev/null")
	keyboard, err := command.StdinPipe()
	d.check(err)
	screen, err := command.StdoutPipe()
	d.check(err)
	d.check(command.Start())
	var shown []byte
	for chunk, answered := make([]byte, 1<<16), 0; err == nil; {
		var n int
		n, err = screen.Read(chunk)
		for shown = append(shown, chunk[:n]...); answered < bytes.Count(shown, []byte("[y/N]")); answered++ {
			fmt.Fprintln(keyboard, "y")
		}
	}
	_ = command.Wait() // the exit code tells
	// What a progress bar has drawn over is gone from the screen, and colour is no text.
	text := regexp.MustCompile(`(?m)^.*\r|\x1b\[\d+m`).ReplaceAllString(strings.ReplaceAll(string(shown), "\r\n", "\n"), "")
	if d.Logf("$ %s", commands); os.Getenv("KUBEJET_LAB_VERBOSE") != "" {
		d.Log("\n" + text)
	}
	d.expect(cluster.Result{Code: command.ProcessState.ExitCode(), Stdout: text, Stderr: strings.Join(words(text), " ")}, code, texts...)
}
