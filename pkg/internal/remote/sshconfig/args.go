// Package sshconfig works out what ssh would do for a host, from its command-line options and config files.
package sshconfig

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"
)

const argsOrigin = "the ssh arguments"

// Request is what an ssh command line says. Its fields win over its options, and those over config files.
type Request struct {
	Host, User string
	Port       int
	KeyFile    string
	// SpareKeyFile is offered after the keys that are named for this host.
	SpareKeyFile string
	// Direct overrides any proxy of the config files.
	Direct bool

	configFile string
	options    []option
}

// UnsupportedError names an option that would change the connection, and that is not implemented.
type UnsupportedError struct{ Option, Origin string }

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("kubejet does not support the ssh option %s, in %s", e.Option, e.Origin)
}

var (
	// Flags with a value, and the options that they stand for.
	valueFlags = map[byte]string{'i': "IdentityFile", 'l': "User", 'p': "Port", 'J': "ProxyJump", 'c': "Ciphers", 'm': "MACs", 'S': "ControlPath", 'e': "EscapeChar"}
	// Flags about terminals, verbosity, compression, multiplexing and forwarding for interactive work.
	harmlessFlags = "2AaCKkMnqTtvXxYy"
)

// ParseArgs reads options of the ssh command, quoted as for a shell.
func ParseArgs(text string) (Request, error) {
	words, err := shlex.Split(text)
	if err != nil {
		return Request{}, fmt.Errorf("cannot split %s into words: %w", argsOrigin, err)
	}
	line, err := parseWords(words)
	switch {
	case err != nil:
		return Request{}, err
	case line.forward != "":
		return Request{}, &UnsupportedError{"-W", argsOrigin}
	case len(line.operands) > 0:
		return Request{}, fmt.Errorf("%q in %s is not an option", line.operands[0], argsOrigin)
	}
	return line.Request, nil
}

// NamesProxy reports whether the options say how to get to the host, even if they say "none".
func (r Request) NamesProxy() bool { return slices.ContainsFunc(r.options, isProxy) }

func isProxy(o option) bool { return o.key() == "proxyjump" || o.key() == "proxycommand" }

type commandLine struct {
	Request
	forward  string
	operands []string
}

func parseWords(words []string) (commandLine, error) {
	var line commandLine
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		if len(word) < 2 || word[0] != '-' {
			line.operands = append(line.operands, word)
			continue
		}
		for flags := word[1:]; flags != ""; {
			flag := flags[0]
			flags = flags[1:]
			switch {
			case strings.IndexByte(harmlessFlags, flag) >= 0:
			case flag == '4':
				line.options = append(line.options, argument("AddressFamily", "inet"))
			case flag == '6':
				line.options = append(line.options, argument("AddressFamily", "inet6"))
			case valueFlags[flag] == "" && strings.IndexByte("oFW", flag) < 0:
				return line, &UnsupportedError{"-" + string(flag), argsOrigin}
			case flags != "":
				line.set(flag, flags)
				flags = ""
			case len(words) == 0:
				return line, fmt.Errorf("-%c in %s needs a value", flag, argsOrigin)
			default:
				line.set(flag, words[0])
				words = words[1:]
			}
		}
	}
	return line, nil
}

func (l *commandLine) set(flag byte, value string) {
	switch flag {
	case 'o':
		l.options = append(l.options, splitOption(value))
	case 'F':
		l.configFile = value
	case 'W':
		l.forward = value
	case 'i':
		l.options = append(l.options, argument(valueFlags[flag], `"`+value+`"`))
	default:
		l.options = append(l.options, argument(valueFlags[flag], value))
	}
}

// splitOption reads "Name value" and "Name=value".
func splitOption(text string) option {
	text = strings.TrimSpace(text)
	end := strings.IndexAny(text, " \t=")
	if end < 0 {
		return argument(text, "")
	}
	return argument(text[:end], strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text[end:]), "=")))
}

// parseJump reads a ProxyJump list as a request for its last hop, which goes through the others.
func parseJump(list, configFile string) (*Request, error) {
	jump := &Request{configFile: configFile}
	last := list
	if comma := strings.LastIndexByte(list, ','); comma >= 0 {
		jump.options, last = []option{argument("ProxyJump", list[:comma])}, list[comma+1:]
	}
	return jump, jump.setDestination(last)
}

// setDestination reads [ssh://][user@]host[:port].
func (r *Request) setDestination(text string) error {
	address := strings.TrimPrefix(text, "ssh://")
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		r.User, address = address[:at], address[at+1:]
	}
	if net.ParseIP(address) != nil {
		r.Host = address
		return nil
	}
	parsed, err := url.Parse("ssh://" + address)
	if err != nil || parsed.Hostname() == "" || parsed.Path != "" {
		return fmt.Errorf("%q is not a bastion's address, such as user@host:22", text)
	}
	r.Host = parsed.Hostname()
	r.Port, err = strconv.Atoi(cmp.Or(parsed.Port(), "0"))
	return err
}

// jumpOfCommand recognises `ssh -W host:port bastion`, which needs no process and can share one connection.
// It returns nil for any other command.
func jumpOfCommand(command, host string, port int) *Request {
	words, err := shlex.Split(command)
	if err != nil || len(words) == 0 || filepath.Base(words[0]) != "ssh" || strings.ContainsAny(command, "$`;|&<>") {
		return nil
	}
	line, err := parseWords(words[1:])
	wanted := []string{fmt.Sprintf("%s:%d", host, port), fmt.Sprintf("[%s]:%d", host, port)}
	if err != nil || !slices.Contains(wanted, line.forward) || len(line.operands) != 1 || line.setDestination(line.operands[0]) != nil {
		return nil
	}
	return &line.Request
}
