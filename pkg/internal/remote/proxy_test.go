package remote

import (
	"fmt"
	"testing"
)

func TestHostsShareOneConnectionToTheBastion(t *testing.T) {
	t.Parallel()
	s, bastion := startServer(t, serverSpec{config: "MaxStartups 100"}), startServer(t, serverSpec{})
	writeFile(t, bastion.path("authorized_keys"), authorizedLine(bastion.key)+authorizedLine(s.key), 0o644)
	hop := bastion.target(userNoLogin)
	hop.Name = "bastion"
	nowhere := &Target{Name: "unused", Address: "127.0.0.1", Port: freePort()}
	for name, each := range map[string]struct {
		bastion      *Target
		args, config string
		hosts        int
	}{
		"bastion host": {bastion: &hop, hosts: 15},
		"ProxyJump":    {bastion: nowhere, args: "-J nologin@" + bastion.address(), hosts: 3},
		"ProxyCommand": {args: fmt.Sprintf(`-o ProxyCommand="ssh -F /dev/null -o ControlMaster=auto -W %%h:%%p -q -p %d nologin@127.0.0.1 -i %s"`, bastion.port, bastion.keyFile), hosts: 3},
		"config":       {config: fmt.Sprintf("Host gate\nHostName 127.0.0.1\nPort %d\nUser nologin\nHost * !gate\nProxyJump gate", bastion.port), hosts: 3},
	} {
		t.Run(name, func(t *testing.T) {
			c, target, before := newClient(t), s.target("root"), bastion.logged("Accepted publickey")
			writeFile(t, c.sshFile("config"), each.config, 0o600)
			target.Bastion, target.SSHArgs = each.bastion, each.args
			checkOutcomes(t, c.connectMany(target, each.hosts), map[string]int{"ok": each.hosts})
			equal(t, "logins to the bastion", bastion.logged("Accepted publickey")-before, 1)
			contains(t, c.knownHosts(), bastion.knownName(), s.knownName())
		})
	}
}

func TestChainOfBastionsComesBack(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	path, target := newWire(t, s), s.target(userAsked)
	target.SSHArgs = fmt.Sprintf("-o ProxyJump=nosudo@127.0.0.1:%d,nologin@%s", path.port, s.address())
	host := newClient(t).connect(target)
	equal(t, "logins", s.logged("Accepted publickey"), 3)

	path.cut()
	eventually(t, "the drop is seen", func() bool { return host.liveLink() == nil })
	checkEcho(t, must(host.Dial(t.Context(), "tcp", echoServer(t))))
	equal(t, "logins", s.logged("Accepted publickey"), 6)
}

func TestBastionProblemsNameBothHosts(t *testing.T) {
	t.Parallel()
	s, closed := startServer(t, serverSpec{}), startServer(t, serverSpec{config: noForwarding})
	through := func(hop Target) Target {
		target := s.target("root")
		hop.Name, target.Bastion = "gate", &hop
		return target
	}
	newClient(t).refused(through(closed.target("root")), "ssh-bastion-forwarding", "gate", "AllowTcpForwarding")
	newClient(t).refused(through(s.target("stranger")), "ssh-login-refused", "at the bastion gate")
	target := through(s.target("root"))
	target.Port = freePort()
	newClient(t).refused(target, "ssh-unreachable", "from the bastion gate")
}

func TestOtherProxyCommandsAreRun(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverSpec{})
	target := s.target("root")
	target.SSHArgs = fmt.Sprintf("-o 'ProxyCommand %s - TCP:%%h:%%p'", needs(t, "socat"))
	checkOutcomes(t, newClient(t).connectMany(target, 12), map[string]int{"ok": 12})
	equal(t, "connections that sshd turned away", s.logged("MaxStartups"), 0)

	// Only the real ssh has -b.
	target.SSHArgs = fmt.Sprintf("-o 'ProxyCommand %s -F none -b 127.0.0.1 -o IdentityAgent=none -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no -i %s -p %d -W %%h:%%p nologin@127.0.0.1'", needs(t, "ssh"), s.keyFile, s.port)
	newClient(t).connect(target)
	equal(t, "logins to the bastion", s.logged("Accepted publickey for nologin"), 1)

	target.SSHArgs = "-o ProxyCommand=no-such-program"
	newClient(t).refused(target, "ssh-proxy-failed", "no-such-program")
}

func TestAProxyCommandMayTakeLongerThanASilentHost(t *testing.T) {
	t.Parallel()
	target := startServer(t, serverSpec{}).target("root")
	target.SSHArgs = fmt.Sprintf(`-o ServerAliveInterval=1 -o ServerAliveCountMax=2 -o ProxyCommand="sh -c 'sleep 4; exec %s - TCP:%%h:%%p'"`, needs(t, "socat"))
	checkOutcomes(t, newClient(t).connectMany(target, 1), map[string]int{"ok": 1})
}
