package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// HostKeyPolicy is the meaning of StrictHostKeyChecking.
type HostKeyPolicy string

// The policies, from the strictest.
const (
	RefuseUnknown HostKeyPolicy = "yes"
	RecordUnknown HostKeyPolicy = "accept-new"
	AcceptChanged HostKeyPolicy = "no"
)

// Settings say how to connect to one host.
type Settings struct {
	HostName, User string
	Port           int
	// Network is tcp, tcp4 or tcp6.
	Network string
	// Jump is the bastion. When ProxyCommand is set too, it is what that command would connect to.
	Jump         *Request
	ProxyCommand string

	ConnectTimeout time.Duration
	// ProxyPatience is how long a ProxyCommand may take to bring the host's first word.
	ProxyPatience time.Duration
	// Silence is how long the peer may send nothing before it counts as gone.
	Silence time.Duration

	// Methods are the ways to log in, in order.
	Methods []string
	// IdentityFiles are offered before ssh-agent's keys, and DefaultIdentityFiles after them.
	IdentityFiles, DefaultIdentityFiles, CertificateFiles []string
	IdentitiesOnly                                        bool
	// Agent is the socket of ssh-agent, or "".
	Agent string

	HostKeyPolicy HostKeyPolicy
	HostKeyAlias  string
	// The first of KnownHostsFiles receives new keys.
	KnownHostsFiles, GlobalKnownHostsFiles []string
	HashKnownHosts                         bool

	Algorithms        ssh.Config
	HostKeyAlgorithms []string

	// Warnings name the options of the system's file that are not honoured.
	Warnings []string
}

// Resolve returns the settings for a request, or the first that is wrong or unsupported.
func (r *Reader) Resolve(request Request) (*Settings, error) {
	// A config may hand the name to a shell.
	if !inert.MatchString(request.Host) {
		return nil, fmt.Errorf("%q is not a host name or address", request.Host)
	}
	configured, warnings, err := r.configured(request, true)
	if err != nil {
		return nil, err
	}
	w, settings := &applying{Reader: r, request: request, options: slices.Concat(request.options, configured)}, &Settings{}
	if settings.Warnings, err = w.checkSupport(); err != nil {
		return nil, err
	}
	settings.Warnings = append(settings.Warnings, warnings...)
	for _, set := range []func(*Settings) error{w.setAddress, w.setProxy, w.setTimeouts, w.setLogin, w.setTrust, w.setAlgorithms} {
		if err := set(settings); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

func (w *applying) invalid(key string) error {
	given := w.first(key)
	return fmt.Errorf("%q is not a valid value for %s, in %s", given.value, given.name, given.origin)
}

func (w *applying) setAddress(settings *Settings) (err error) {
	// ssh records host names in lower case.
	settings.HostName, settings.User = strings.ToLower(w.hostName()), w.user()
	if settings.HostName == "" || strings.ContainsAny(settings.HostName, " \t\r\n,*?!|#") {
		return fmt.Errorf("%q is not a host name or address", settings.HostName)
	}
	if settings.Port, err = strconv.Atoi(w.port()); err != nil || settings.Port < 1 || settings.Port > 65535 {
		return fmt.Errorf("%q is not a port number", w.port())
	}
	networks := map[string]string{"": "tcp", "any": "tcp", "inet": "tcp4", "inet6": "tcp6"}
	if settings.Network = networks[w.word("addressfamily")]; settings.Network == "" {
		return w.invalid("addressfamily")
	}
	return nil
}

func (w *applying) setProxy(settings *Settings) (err error) {
	i := slices.IndexFunc(w.options, isProxy)
	if i < 0 || w.request.Direct || strings.EqualFold(w.word(w.options[i].key()), "none") {
		return nil
	}
	if w.options[i].key() == "proxyjump" {
		list, err := w.expandPath(w.word("proxyjump"))
		if err != nil {
			return err
		}
		settings.Jump, err = parseJump(list, w.request.configFile)
		return err
	}
	if settings.ProxyCommand, err = w.expandCommand(w.options[i].value); err == nil {
		settings.Jump = jumpOfCommand(settings.ProxyCommand, w.hostName(), settings.Port)
	}
	return err
}

func (w *applying) setTimeouts(settings *Settings) error {
	var interval time.Duration
	for key, span := range map[string]*time.Duration{"connecttimeout": &settings.ConnectTimeout, "serveraliveinterval": &interval} {
		text := w.word(key)
		if text == "" || text == "none" {
			continue
		}
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		var err error
		if *span, err = time.ParseDuration(text); err != nil || *span != 0 && *span < time.Second {
			return w.invalid(key)
		}
	}
	count, err := strconv.ParseUint(cmp.Or(w.word("serveralivecountmax"), "3"), 10, 20)
	if err != nil {
		return w.invalid("serveralivecountmax")
	}
	// ssh itself would wait for ever, as for a bastion that starts on demand.
	settings.ProxyPatience = cmp.Or(settings.ConnectTimeout, 2*time.Minute)
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 5*time.Second)
	settings.Silence = cmp.Or(interval, 5*time.Second) * time.Duration(max(1, count))
	return nil
}

func (w *applying) setLogin(settings *Settings) (err error) {
	switches := map[string]string{
		"publickey": w.word("pubkeyauthentication"), "password": w.word("passwordauthentication"),
		"keyboard-interactive": cmp.Or(w.word("kbdinteractiveauthentication"), w.word("challengeresponseauthentication")),
	}
	for method := range strings.SplitSeq(cmp.Or(w.word("preferredauthentications"), "publickey,password,keyboard-interactive"), ",") {
		if value, known := switches[method]; known && !isOff(value) {
			settings.Methods = append(settings.Methods, method)
		}
	}
	if len(settings.Methods) == 0 {
		return errors.New("the ssh options leave no way to log in that kubejet has: publickey, password or keyboard-interactive")
	}

	if settings.CertificateFiles, err = w.paths(w.all("certificatefile")); err != nil {
		return err
	}
	if settings.IdentityFiles, err = w.paths(w.all("identityfile")); err != nil {
		return err
	}
	if w.request.KeyFile != "" {
		settings.IdentityFiles = slices.Insert(settings.IdentityFiles, 0, expandHome(w.request.KeyFile, w.Home))
	}
	if len(settings.IdentityFiles) == 0 {
		settings.DefaultIdentityFiles = w.inHome("id_ed25519", "id_ecdsa", "id_rsa")
	}
	if w.request.SpareKeyFile != "" {
		settings.IdentityFiles = append(settings.IdentityFiles, expandHome(w.request.SpareKeyFile, w.Home))
	}
	settings.IdentitiesOnly = isOn(w.word("identitiesonly"))

	switch agent := w.word("identityagent"); {
	case agent == "none":
	case agent == "" || agent == "SSH_AUTH_SOCK":
		settings.Agent = os.Getenv("SSH_AUTH_SOCK")
	case agent[0] == '$':
		settings.Agent = os.ExpandEnv(agent)
	default:
		settings.Agent, err = w.expandPath(agent)
	}
	return err
}

func (w *applying) setTrust(settings *Settings) (err error) {
	switch value := strings.ToLower(w.word("stricthostkeychecking")); {
	case value == "" || value == "ask" || value == "accept-new":
		settings.HostKeyPolicy = RecordUnknown
	case isOn(value):
		settings.HostKeyPolicy = RefuseUnknown
	case isOff(value):
		settings.HostKeyPolicy = AcceptChanged
	default:
		return w.invalid("stricthostkeychecking")
	}
	settings.HostKeyAlias, settings.HashKnownHosts = w.word("hostkeyalias"), isOn(w.word("hashknownhosts"))

	settings.KnownHostsFiles = w.inHome("known_hosts", "known_hosts2")
	if w.SystemFile != "" {
		settings.GlobalKnownHostsFiles = []string{filepath.Join(filepath.Dir(w.SystemFile), "ssh_known_hosts")}
	}
	for key, files := range map[string]*[]string{"userknownhostsfile": &settings.KnownHostsFiles, "globalknownhostsfile": &settings.GlobalKnownHostsFiles} {
		if named := w.first(key).words; len(named) > 0 {
			if *files, err = w.paths(named); err != nil {
				return err
			}
		}
	}
	return nil
}

// all returns every value of an option that adds up.
func (w *applying) all(key string) []string {
	var values []string
	for _, each := range w.options {
		if each.key() == key {
			values = append(values, each.words...)
		}
	}
	return values
}

func (w *applying) paths(written []string) ([]string, error) {
	var paths []string
	for _, each := range written {
		path, err := w.expandPath(each)
		if err != nil {
			return nil, err
		}
		if path != "none" {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func (w *applying) inHome(names ...string) []string {
	if w.Home == "" {
		return nil
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(w.Home, ".ssh", name)
	}
	return paths
}
