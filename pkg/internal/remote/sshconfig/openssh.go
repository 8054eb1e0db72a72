package sshconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file has `ssh -G` read the config files, so that Host, Match and Include mean exactly what they mean to this machine's ssh.

const (
	configOrigin = "the ssh config"
	// usualSystemFile is the one that ssh reads by itself.
	usualSystemFile = "/etc/ssh/ssh_config"
)

// Reader resolves requests. It is safe for concurrent use.
type Reader struct {
	// Home and SystemFile may be empty.
	Home, SystemFile string

	// shared holds the first answer to each question, which does for every host unless the files tell hosts apart.
	shared   sync.Map
	defaults func() (dump, error)
	once     sync.Once
}

// dump is what `ssh -G` printed.
type dump struct {
	values map[string][]string
	// byHost is set if another host may get another answer.
	byHost bool
}

// configured gives the options of the config files that apply to a request, and warnings for a system's file that cannot be used.
func (r *Reader) configured(request Request, withSystem bool) (options []option, warnings []string, err error) {
	own, system, err := r.files(request)
	if !withSystem {
		system = ""
	}
	if err != nil || own+system == "" {
		return nil, nil, err
	}
	if _, err := exec.LookPath("ssh"); err != nil && own != "" {
		return nil, nil, fmt.Errorf("kubejet needs the ssh program to read %s, and it is not installed", own)
	} else if err != nil {
		return nil, nil, nil //nolint:nilerr // with no ssh, the system's file is a leftover
	}
	found, err := r.askShared(request, own, system)
	// The user may have no right to correct the system's file.
	if err != nil && system != "" {
		options, _, ownErr := r.configured(request, false)
		return options, []string{fmt.Sprintf("%v; kubejet goes on without %s", err, system)}, ownErr
	}
	r.once.Do(func() {
		r.defaults = sync.OnceValues(func() (dump, error) { return r.ask([]string{"-F", "none"}, "host") })
	})
	defaults, defaultsErr := r.defaults()
	return found.beyond(defaults), nil, cmp.Or(err, defaultsErr)
}

// files gives the user's and the system's config file, each "" if it does not count or is not there.
func (r *Reader) files(request Request) (own, system string, err error) {
	ifThere := func(path string) string {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return ""
		}
		return path
	}
	switch {
	case request.configFile == "none":
	case request.configFile != "":
		own = expandHome(request.configFile, r.Home)
		_, err = os.Stat(own)
	case r.Home != "":
		own, system = filepath.Join(r.Home, ".ssh", "config"), r.SystemFile
	default:
		system = r.SystemFile
	}
	return ifThere(own), ifThere(system), err
}

func (r *Reader) askShared(request Request, own, system string) (dump, error) {
	// These are what a Match may ask about.
	var args []string
	if inert.MatchString(request.User) {
		args = append(args, "-l", request.User)
	}
	if request.Port != 0 {
		args = append(args, "-p", fmt.Sprint(request.Port))
	}
	for _, each := range request.options {
		if slices.Contains([]string{"user", "port", "hostname", "tag", "ignoreunknown"}, each.key()) || strings.HasPrefix(each.key(), "canonical") {
			args = append(args, "-o", each.name+"="+each.value)
		}
	}
	ask := func() (dump, error) { return r.askWith(own, system, args, request.Host) }
	type answer struct {
		dump
		host string
		err  error
	}
	first, _ := r.shared.LoadOrStore(fmt.Sprintf("%q %q %q", own, system, args), sync.OnceValue(func() answer {
		found, err := ask()
		return answer{found, request.Host, err}
	}))
	if known := first.(func() answer)(); known.host == request.Host || known.err == nil && !known.byHost {
		return known.dump, known.err
	}
	return ask()
}

// askWith has ssh read exactly these files.
func (r *Reader) askWith(own, system string, args []string, host string) (dump, error) {
	account, _ := user.Current() // without one, ssh says what is wrong
	switch {
	case system == "":
		return r.ask(append([]string{"-F", own}, args...), host)
	// ssh takes the home from the account, and not from HOME.
	case system == usualSystemFile && account != nil && account.HomeDir == r.Home:
		return r.ask(args, host)
	}
	both, err := os.CreateTemp("", "kubejet-ssh-config-")
	if err != nil {
		return dump{}, err
	}
	defer os.Remove(both.Name())
	for _, file := range lists.NonZero([]string{own, system}) {
		_, writeErr := fmt.Fprintf(both, "Include %q\n", file)
		err = cmp.Or(err, writeErr)
	}
	if err = errors.Join(err, both.Close()); err != nil {
		return dump{}, err
	}
	return r.ask(append([]string{"-F", both.Name()}, args...), host)
}

var (
	readFile = regexp.MustCompile(`(?m)^debug1: Reading configuration data (.*?)\r?$`)
	// telling matches a line by which a config may treat two hosts differently, and forAll those of them that apply to every host.
	telling = regexp.MustCompile(`(?im)^\s*(host|match|hostname|canonicalizehostname|userknownhostsfile|identityagent|include\s.*%)\b.*$`)
	forAll  = regexp.MustCompile(`(?i)^\s*(host[\s=]+\*|match[\s=]+(final\s+)?all)\s*$`)
)

func (r *Reader) ask(args []string, host string) (dump, error) {
	// With -v it names the files that it reads.
	command := exec.Command("ssh", slices.Concat([]string{"-G", "-T", "-v"}, args, []string{"--", host})...)
	var stderr bytes.Buffer
	command.Env, command.Stderr = append(os.Environ(), "HOME="+r.Home), &stderr
	printed, err := command.Output()
	if err != nil {
		complaints := lists.Reject(strings.Split(strings.ReplaceAll(strings.TrimSpace(stderr.String()), "\r", ""), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "debug") || strings.HasPrefix(line, "OpenSSH_") || strings.Contains(line, "terminating, ")
		})
		return dump{}, fmt.Errorf("ssh cannot read its config: %s", cmp.Or(strings.Join(complaints, "; "), err.Error()))
	}
	found := dump{values: map[string][]string{}}
	for line := range strings.Lines(string(printed)) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		found.values[strings.ToLower(key)] = append(found.values[strings.ToLower(key)], value)
	}
	if strings.EqualFold(strings.Join(found.values["hostname"], ""), host) {
		delete(found.values, "hostname")
	}
	found.byHost = slices.ContainsFunc(args, func(arg string) bool { return telling.MatchString(arg) })
	for _, match := range readFile.FindAllSubmatch(stderr.Bytes(), -1) {
		content, err := os.ReadFile(string(match[1]))
		found.byHost = found.byHost || err != nil || slices.ContainsFunc(telling.FindAll(content, -1), func(line []byte) bool { return !forAll.Match(line) })
	}
	return found, nil
}

// nextPath is where ssh has joined two paths with a blank, which a path may hold too.
var nextPath = regexp.MustCompile(` ([/~])`)

// beyond gives the options whose values are not ssh's own defaults. kubejet has other defaults for some.
func (d dump) beyond(defaults dump) (options []option) {
	for _, key := range slices.Sorted(maps.Keys(d.values)) {
		// Debian's ssh sets this interval by itself in batch mode.
		implied := key == "serveraliveinterval" && d.values[key][0] == "300" && slices.Contains(d.values["batchmode"], "yes")
		if key == "host" || implied || slices.Equal(d.values[key], defaults.values[key]) {
			continue
		}
		for _, value := range d.values[key] {
			// ssh has filled in the tokens of these already.
			if slices.Contains([]string{"hostname", "userknownhostsfile", "identityagent"}, key) {
				value = strings.ReplaceAll(value, "%", "%%")
			}
			words := []string{value}
			if strings.HasSuffix(key, "knownhostsfile") {
				words = strings.Split(nextPath.ReplaceAllString(value, "\n$1"), "\n")
			}
			options = append(options, option{name: key, value: value, origin: configOrigin, words: words})
		}
	}
	return options
}
