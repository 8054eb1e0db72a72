//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// killWhileRelaying kills an install of cp1 and w1 once w1 holds its programs, and sees what others get from it before and afterwards.
func (w *world) killWhileRelaying(args []string) {
	const ask = `for path in "$@"; do curl --path-as-is -so /dev/null -m 5 -w '%{http_code} ' "10.77.0.21:30083$path" || true; done`
	result := w.watch(func(line string, process *os.Process) {
		if !strings.Contains(line, "w1 kubelet-install: done") {
			return
		}
		blob := w.on("w1", "cd /var/lib/kubejet-relay; ls */* | grep -v 'here$\\|part$' | head -n 1")
		token, name, _ := strings.Cut(blob, "/")
		w.equal("the answers with the token, and without", w.on("cp1", "set -- /"+blob+" /"+name+" /WRONG/"+name+" / /"+token+"/../../../../etc/passwd; "+ask), "200 404 404 404 404")
		w.equal("who serves", w.on("w1", "ps -o uid= -C systemd-socket-activate"), "65534")
		w.check(process.Kill())
	}, args...)
	w.equal("the run was killed", result.Code, -1)
	for _, host := range []string{"cp1", "w1"} {
		w.eventually(host, `! systemctl -q is-active kubejet-relay && [ ! -e /var/lib/kubejet-relay ] && [ -z "$(ss -Hltn 'sport = :30083')" ]`)
	}
}

// expectSentOnce reads the logs of all runs so far. The hosts must have passed blobs on, and none may have been uploaded past the relay.
// The last log alone would not do: the killed run may have brought all that the two hosts share.
func (w *world) expectSentOnce() {
	paths, _ := filepath.Glob(filepath.Join(w.Dir, "home/.cache/kubejet/logs/*"))
	var log string
	for _, path := range paths {
		log += string(w.read(path))
	}
	count := func(pattern string) int { return len(regexp.MustCompile(pattern).FindAllString(log, -1)) }
	w.equal("transfers that failed, and uploads", []int{count(`ran relay \w+: exit [^0]`), count(`ran upload`)}, "[0 0]")
	w.equal("some blobs were sent, and some copied", []bool{count(`ran relay take`) > 0, count(`ran relay copy`) > 0}, "[true true]")
}
