package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// resolve writes the files in a home, where "system" is the system's config, and resolves the host "node".
func resolve(t *testing.T, request Request, args string, files map[string]string) (*Settings, string, error) {
	t.Helper()
	home := t.TempDir()
	for name, content := range files {
		path := filepath.Join(home, ".ssh", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	parsed, err := ParseArgs(args)
	if err != nil {
		return nil, home, err
	}
	request.Host, request.options, request.configFile = cmp.Or(request.Host, "node"), parsed.options, parsed.configFile
	settings, err := (&Reader{Home: home, SystemFile: filepath.Join(home, ".ssh", "system")}).Resolve(request)
	return settings, home, err
}

func TestResolve(t *testing.T) {
	config := func(text string) map[string]string { return map[string]string{"config": text} }
	for name, each := range map[string]struct {
		request Request
		args    string
		files   map[string]string
		want    []string
	}{
		"defaults": {want: []string{"HostName:node", "Port:22", "ConnectTimeout:5s Silence:15s", "HostKeyPolicy:accept-new", "Ciphers:[aes128-gcm@", "~/.ssh/id_ed25519"}},
		"first value wins": {
			files: config("Host other\n Port 1\nHost no* !nothing\n\tHostName=%h.Example.com # note\n Port 2\n User CORP\\ann\nHost *\n Port 3"),
			want:  []string{`HostName:node.example.com User:CORP\ann Port:2`},
		},
		"inventory, then arguments, then config": {
			request: Request{User: "ann", KeyFile: "~/a"}, args: "-l bob -p2 -4C -i '/my key'", files: config("User cat\nPort 3\nIdentityFile \"%d/%r c\""),
			want: []string{"User:ann Port:2 Network:tcp4", "IdentityFiles:[~/a /my key ~/ann c] DefaultIdentityFiles:[]"},
		},
		"include and match": {
			files: map[string]string{
				"config": "Include d/*\nMatch host 10.* user ann\nPort 4\nMatch exec false\nBindAddress x\nMatch !originalhost other exec \"test %p = 4\"\nHostKeyAlias it",
				"d/a":    "Host node\nHostName 10.0.0.1\nUser ann\nHost other", "system": "Match final all\nStrictHostKeyChecking yes",
			},
			want: []string{"Port:4", "HostKeyPolicy:yes HostKeyAlias:it"},
		},
		"no config":          {args: "-F /dev/null", files: map[string]string{"config": "Port 2", "system": "Port 3"}, want: []string{"Port:22"}},
		"first proxy wins":   {args: "-o ProxyCommand=none", files: config("ProxyJump gate"), want: []string{"Jump:<nil> ProxyCommand: "}},
		"jump list":          {args: "-J a,ann@corp@[::1]:2", want: []string{"jump {Host:::1 User:ann@corp Port:2", "name:ProxyJump value:a "}},
		"ssh -W":             {args: `-o ProxyCommand="/usr/bin/ssh -qW [%h]:%p ann@gate"`, want: []string{"jump {Host:gate User:ann"}},
		"ssh with a command": {args: `-o ProxyCommand="ssh gate nc %h %p"`, want: []string{"Jump:<nil> ProxyCommand:ssh gate nc node 22"}},
		"methods":            {args: "-o PreferredAuthentications=gssapi-with-mic,password,publickey -o PubkeyAuthentication=no", want: []string{"Methods:[password]"}},
		"algorithms":         {args: "-c aes256-ctr,unheard-of -o HostKeyAlgorithms=^ssh-rsa", want: []string{"Ciphers:[aes256-ctr]", "HostKeyAlgorithms:[ssh-rsa "}},
		"patience":           {args: "-o ConnectTimeout=1m -o ServerAliveInterval=20", want: []string{"ConnectTimeout:1m0s Silence:1m0s"}},
		"switched off":       {args: "-o VerifyHostKeyDNS=no -o IgnoreUnknown=Bind*", files: config("VerifyHostKeyDNS yes\nBindAddress x\nControlMaster auto"), want: []string{"Warnings:[]"}},
		"system's option":    {files: map[string]string{"system": "KnownHostsCommand /bin/keys"}, want: []string{"KnownHostsCommand, in ~/.ssh/system:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			settings, home, err := resolve(t, each.request, each.args, each.files)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprintf("%+v", *settings)
			if settings.Jump != nil {
				got += fmt.Sprintf(" jump %+v", *settings.Jump)
			}
			for _, want := range each.want {
				if got := strings.ReplaceAll(got, home, "~"); !strings.Contains(got, want) {
					t.Errorf("%q is missing from %s", want, got)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, each := range []struct{ host, args, config, want string }{
		{args: "-o RevokedHostKeys=/x", want: "RevokedHostKeys, in the ssh arguments"},
		{args: "-o StrictHostKeyCheking=no", want: "StrictHostKeyCheking"},
		{args: "-b 10.0.0.1", want: "option -b"},
		{args: "-o 'open", want: "cannot split"},
		{args: "-p", want: "needs a value"},
		{args: "-p many", want: "not a port"},
		{args: "stray", want: "not an option"},
		{args: "-o StrictHostKeyChecking=maybe", want: "not a valid value"},
		{args: "-c kuznyechik-ctr", want: "kuznyechik-ctr"},
		{args: "-F /no/such/file", want: "/no/such/file"},
		{config: "\nPKCS11Provider /lib/token.so", want: "config:2"},
		{config: "Match localnetwork 10.0.0.0/8\nPort 2", want: "Match localnetwork"},
		{config: "Include config", want: "includes itself"},
		{host: "a;b", config: "ProxyCommand nc %h %p", want: "cannot be passed"},
		{host: "$(b)", config: "Match exec \"true %h\"", want: "cannot be passed"},
		{host: "*", want: "not a host name"},
	} {
		_, _, err := resolve(t, Request{Host: each.host}, each.args, map[string]string{"config": each.config})
		if !strings.Contains(fmt.Sprint(err), each.want) {
			t.Errorf("%+v: got %v", each, err)
		}
	}
}
