package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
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
		"defaults": {want: []string{"HostName:node", "Port:22", "ConnectTimeout:5s ProxyPatience:2m0s Silence:15s", "HostKeyPolicy:accept-new", "Ciphers:[aes128-gcm@", "~/.ssh/id_ed25519"}},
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
		"patience":           {args: "-o ConnectTimeout=1m -o ServerAliveInterval=20", want: []string{"ConnectTimeout:1m0s ProxyPatience:1m0s Silence:1m0s"}},
		"switched off":       {args: "-o VerifyHostKeyDNS=no -o IgnoreUnknown=Bind*", files: config("VerifyHostKeyDNS yes\nBindAddress x\nControlMaster auto"), want: []string{"Warnings:[]"}},
		"system's option":    {files: map[string]string{"system": "KnownHostsCommand /bin/keys"}, want: []string{"knownhostscommand, in ~/.ssh/system"}},
		"system's file that ssh refuses": {
			files: map[string]string{"config": "Port 2", "system": "Match nothing-known x\nPort 3"}, want: []string{"Port:2", "goes on without ~/.ssh/system"},
		},
		"hidden files are not included": {files: map[string]string{"config": "Include d/*", "d/.old": "Port 9"}, want: []string{"Port:22"}},
		"a second pass": {
			files: map[string]string{"config": "Host node\nHostName 10.0.0.1\nHost 10.*\nPort 2", "system": "Match final all"}, want: []string{"Port:2 "},
		},
		"an equals sign":         {files: config("Match host=elsewhere\nPort 9"), want: []string{"Port:22"}},
		"? is one character":     {files: config("Host node?\nPort 9"), want: []string{"Port:22"}},
		"another name of a kex":  {files: config("KexAlgorithms curve25519-sha256@libssh.org"), want: []string{"KeyExchanges:[curve25519-sha256@libssh.org]"}},
		"another user's home":    {files: config("IdentityFile ~daemon/key"), want: []string{"IdentityFiles:[/"}},
		"paths with blanks":      {files: config(`UserKnownHostsFile "/my files/a" /b`), want: []string{"KnownHostsFiles:[/my files/a /b] "}},
		"batch mode is no delay": {files: config("BatchMode yes"), want: []string{"Silence:15s"}},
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
		{config: "\nPKCS11Provider /lib/token.so", want: "pkcs11provider, in the ssh config"},
		{config: "\nPrt 2", want: "config: line 2"},
		{config: "Include config", want: "recursive"},
		{host: "a;b", config: "ProxyCommand nc %h %p", want: "not a host name"},
		{args: "-l 'a;b' -o 'ProxyCommand nc %r'", want: "cannot be passed"},
		{host: "$(b)", config: "Match exec \"true %h\"", want: "not a host name"},
		{host: "*", want: "not a host name"},
	} {
		_, _, err := resolve(t, Request{Host: each.host}, each.args, map[string]string{"config": each.config})
		if !strings.Contains(fmt.Sprint(err), each.want) {
			t.Errorf("%+v: got %v", each, err)
		}
	}
}

func TestNoConfigNeedsNoSSH(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if settings, _, err := resolve(t, Request{}, "-p 2", map[string]string{"system": "Port 3"}); err != nil || settings.Port != 2 {
		t.Errorf("got %+v, %v", settings, err)
	}
	if _, _, err := resolve(t, Request{}, "", map[string]string{"config": "Port 3"}); !strings.Contains(fmt.Sprint(err), "it is not installed") {
		t.Errorf("a config that cannot be read must not be passed over: %v", err)
	}
}

// One answer of ssh serves all hosts where the files do not tell them apart. This checks that against asking ssh for each.
func TestAgreesWithSSHOnGeneratedFiles(t *testing.T) {
	hosts := []string{"cp1", "cp12", "W1", "10.0.0.7"}
	lines := []string{
		"Host *", "Host cp?", "Host cp* !cp12", "Host=w1 10.*", "Match all", "Match final all", "Match host 10.0.0.*", "Match originalhost=cp1", "Match user ann",
		"Port 2222", "port=23", "User ann", "User bob", "HostName %h.example", "HostName 10.0.0.9", "HostKeyAlias same", "UserKnownHostsFile /keys/%h",
	}
	for seed := range uint64(12) {
		random, config := rand.New(rand.NewPCG(seed, 0)), ""
		for range 1 + random.IntN(6) {
			config += lines[random.IntN(len(lines))] + "\n"
		}
		file := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		reader := &Reader{Home: t.TempDir()}
		for _, host := range hosts {
			printed, err := exec.Command("ssh", "-GTF", file, host).Output()
			ours, ourErr := reader.Resolve(Request{Host: host, configFile: file})
			if err != nil || ourErr != nil {
				t.Fatalf("seed %d: %v, %v", seed, err, ourErr)
			}
			wanted := []string{"hostname " + ours.HostName, fmt.Sprint("port ", ours.Port), "user " + ours.User}
			if strings.Contains(string(printed), "userknownhostsfile /keys") {
				wanted = append(wanted, "userknownhostsfile "+ours.KnownHostsFiles[0])
			}
			for _, line := range wanted {
				if !strings.Contains("\n"+string(printed), "\n"+line+"\n") {
					t.Errorf("seed %d: for %s we have %q, and ssh has not, from:\n%s", seed, host, line, config)
				}
			}
		}
	}
}
