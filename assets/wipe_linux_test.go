package assets_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// These tests run the scripts that delete and move a host's own folders. Each gets a root of its own, in which only /usr is the machine's, read-only.

// enterRoot is the script that makes the sandbox's folder that root. The programs that would ask systemd or containerd do nothing.
const enterRoot = `
cd "$1"; shift
mkdir -p usr proc dev etc/alternatives run sys var/lib stubs
for name in bin sbin lib lib64; do [ -L $name ] || ln -s usr/$name $name; done
mount --rbind /usr usr; mount -o remount,bind,ro usr
[ ! -d /etc/alternatives ] || { mount --rbind /etc/alternatives etc/alternatives; mount -o remount,bind,ro etc/alternatives; }
mount --rbind /proc proc; touch dev/null; mount --bind /dev/null dev/null
for name in systemctl crictl ctr ip nft ipset ufw sync iptables-save iptables-nft-save iptables-legacy-save ip6tables-save ip6tables-nft-save ip6tables-legacy-save; do
  ln -sf /usr/bin/true stubs/$name
done
mkdir -p usr/local; mount -t tmpfs none usr/local
PATH=/stubs:/usr/sbin:/usr/bin; exec chroot . "$@"`

// onHost runs commands and then a script, as root of namespaces that end with it.
func (s sandbox) onHost(first, name string, stdin files, args ...string) (string, error) {
	s.t.Helper()
	script := first + "\n" + strings.Replace(s.source(name), "\n. ./lib.sh\n", "\n"+s.source("lib")+"unmount_limit=1\n", 1)
	command := exec.Command("sh", append([]string{"-euc", enterRoot, "sh", s.root, s.shell, "-euc", script, name}, args...)...)
	command.Stdin = archive(".", stdin)
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := command.CombinedOutput()
	if command.Process == nil {
		s.t.Skip("this machine gives no user namespace: ", err)
	}
	return string(out), err
}

func (s sandbox) has(content files) {
	for path, text := range content {
		s.write(s.root+path, text)
	}
}

const mountVolume = `mount --bind /srv/data '/var/lib/kubelet/pods/a volume'`

func withVolume(s sandbox) {
	s.has(files{"/srv/data/file": "precious", "/var/lib/kubelet/pods/a volume/.keep": "", "/var/lib/kubelet/config.yaml": "ours"})
}

func TestTheWipeTakesWhatIsOursAndNoMore(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		withVolume(s)
		s.has(files{
			"/etc/kubernetes/manifests/etcd.yaml": "    - --data-dir=/srv/etcd\n", "/etc/kubernetes/pki/ca.key": "key", "/etc/kubernetes/notes.txt": "the site's",
			"/srv/etcd/member/snap/db": "data", "/srv/etcd/member.before-restore-1/snap/db": "data", "/srv/etcd/beside": "the site's",
			"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--root-dir=/srv/kubelet\n", "/srv/kubelet/pods/secret/.keep": "", "/srv/kubelet/beside": "the site's",
		})
		if out, err := s.onHost(mountVolume+"; mount -t tmpfs none /srv/kubelet/pods/secret", "clean", nil, "/stubs", "cni0", "cali-", "/opt/cni/bin/calico", "/var/lib/calico"); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		s.expect(s.root+"/srv", files{"data/file": "precious", "etcd/beside": "the site's", "kubelet/beside": "the site's"})
		s.expect(s.root+"/etc/kubernetes", files{"notes.txt": "the site's"})
		s.expect(s.root+"/var/lib", files{})
	})
}

func TestNothingIsWipedUnderAMountThatStays(t *testing.T) {
	for umount, want := range map[string]string{"exit 32": "still mounted", "exec sleep 60": "umount has hung"} {
		eachShell(t, func(t *testing.T, s sandbox) {
			t.Parallel()
			withVolume(s)
			s.has(files{"/stubs/umount": "#!/bin/sh\n" + umount})
			if out, err := s.onHost("chmod +x /stubs/umount; "+mountVolume, "clean", nil, "/stubs", "cni0", "cali-", "/opt/cni/bin/calico", "/var/lib/calico"); err == nil || !strings.Contains(out, want) {
				t.Errorf("want a failure with %q, got %v: %s", want, err, out)
			}
			s.expect(s.root+"/srv", files{"data/file": "precious"})
			s.expect(s.root+"/var/lib/kubelet", files{"config.yaml": "ours", "pods/a volume/.keep": ""})
		})
	}
}

func TestTheSwapDeletesNoDataAndNoKey(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		swap := func() (string, error) {
			return s.onHost("date() { echo 1; }", "etcd-swap", files{"etc/kubernetes/pki/ca.key": "the backup's"}, "/stubs", "/var/lib/etcd", "sum", "true", "true", "kubeadm", "cp1")
		}
		s.has(files{"/var/lib/etcd/member/db": "present", "/etc/kubernetes/pki/ca.key": "present", "/etc/kubernetes/manifests/etcd.yaml": "runs"})
		if _, err := swap(); err == nil {
			t.Error("it swapped with nothing unpacked")
		}
		s.expect(s.root+"/etc/kubernetes", files{"pki/ca.key": "present", "manifests/etcd.yaml": "runs"})

		s.has(files{"/var/lib/etcd/kubejet-restore/data/member/db": "the backup's"})
		if out, err := swap(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		s.expect(s.root+"/var/lib/etcd", files{"member/db": "the backup's", "member.before-restore-1/db": "present"})
		s.expect(s.root+"/etc/kubernetes", files{"pki/ca.key": "the backup's", "pki/ca.key.before-restore-1": "present"})
	})
}

func TestNoSnapshotFillsEtcdsDisk(t *testing.T) {
	eachShell(t, func(t *testing.T, s sandbox) {
		const etcd = `#!/bin/sh
			case "$*" in
				*'endpoint status'*) printf '"Revision" : 7\n"DBSize" : 2000000\n' ;;
				*--keys-only*) echo key ;;
				*'snapshot save'*) echo 'it was asked for a snapshot' >&2 ;;
			esac`
		s.has(files{"/bin-dir/crictl": etcd, "/var/lib/kubejet/turns/.keep": "", "/var/lib/etcd/.keep": ""})
		out, err := s.onHost("chmod +x /bin-dir/crictl; mount -t tmpfs -o size=1m none /var/lib/etcd; mkdir /var/lib/etcd/member",
			"etcd-backup", nil, "/bin-dir", "/var/lib/etcd", "none", "/var/backups", "7")
		if err == nil || !strings.Contains(out, "/var/lib/etcd has 1 MB free") || strings.Contains(out, "asked for a snapshot") {
			t.Errorf("got %v: %s", err, out)
		}
		s.expect(s.root+"/var/lib/kubejet/failed", files{"kubejet-etcd-backup": ""})
	})
}
