package lab

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sync/errgroup"
)

// Host is a place in the lab, whether or not a host has been booted there.
type Host struct {
	Name    string
	Address string
	// Number is the last part of the address, by which plain-kubeadm knows the host.
	Number int

	isVM bool
	site *Site
}

var (
	hostName = regexp.MustCompile(`^([a-z]+)([1-9][0-9]*)$`)
	// Host N of a family has the address number base+N.
	families = map[string]struct{ base, size int }{
		"cp":   {10, 10},
		"w":    {20, 20},
		"vm":   {40, 5},
		"etcd": {45, 5},
		"n":    {50, 204},
	}
)

// Host returns the host of that name without booting it: cp1 is 10.77.0.11, w1 is .21, vm1 is .41,
// etcd1 is .46 and n1 is .51, each counting up. It panics on any other name, which is a test's bug.
func (s *Site) Host(name string) *Host {
	if match := hostName.FindStringSubmatch(name); match != nil {
		family := families[match[1]]
		if index, err := strconv.Atoi(match[2]); err == nil && index <= family.size {
			number := family.base + index
			if given, has := s.renumbered.Load(name); has {
				number = given.(int)
			}
			return &Host{Name: name, Address: fmt.Sprintf("10.77.0.%d", number), Number: number, isVM: match[1] == "vm", site: s}
		}
	}
	panic(fmt.Sprintf("lab: no host can be named %q: use cp1-10, w1-20, vm1-5, etcd1-5 or n1-204", name))
}

// Boot powers the hosts on, all at once, and returns them in the order given.
func (s *Site) Boot(ctx context.Context, names ...string) ([]*Host, error) {
	hosts := make([]*Host, len(names))
	var boots errgroup.Group
	for i, name := range names {
		hosts[i] = s.Host(name)
		boots.Go(func() error { return hosts[i].PowerOn(ctx) })
	}
	if err := boots.Wait(); err != nil {
		return nil, err
	}
	return hosts, nil
}

// BootSystem is Boot for VMs that are to have one of the systems in test/lab/systems, such as "ufw".
func (s *Site) BootSystem(ctx context.Context, system string, names ...string) error {
	var boots errgroup.Group
	for _, name := range names {
		boots.Go(func() error { return s.call(ctx, "vm", name, strconv.Itoa(s.Host(name).Number), system) })
	}
	return boots.Wait()
}

// Run runs a script as root under `bash -eu`, over SSH, and returns its stdout, also on failure.
// An error holds stderr and wraps the *exec.ExitError.
func (h *Host) Run(ctx context.Context, script string) (string, error) {
	cmd := h.site.Script(ctx, "host", "run", strconv.Itoa(h.Number), "bash -euc "+shellescape.Quote(script))
	return capture(ctx, cmd, fmt.Sprintf("on %s: %s", h.Name, script))
}

// PowerOn boots the host's disk, or a blank one if it has none, and waits until sshd answers.
func (h *Host) PowerOn(ctx context.Context) error {
	if h.isVM {
		return h.site.call(ctx, "vm", h.Name, strconv.Itoa(h.Number))
	}
	return h.site.call(ctx, "host", "up", h.Name, strconv.Itoa(h.Number))
}

// PowerOff cuts the power. Peers hear nothing, not even the end of their connections.
func (h *Host) PowerOff(ctx context.Context) error {
	return h.site.call(ctx, "host", "stop", h.Name)
}

// Reboot shuts the host down cleanly and waits until sshd answers from the next boot.
func (h *Host) Reboot(ctx context.Context) error {
	return h.site.call(ctx, "host", "reboot", h.Name)
}

// Remove cuts the power and deletes the disk. The next PowerOn gives a reinstalled host, with new
// host keys and a new machine id.
func (h *Host) Remove(ctx context.Context) error {
	h.site.renumbered.Delete(h.Name)
	return h.site.call(ctx, "host", "rm", h.Name)
}

// Renumber cuts the power, and gives the host the address with this last part. From then on Site.Host has that address for it.
func (h *Host) Renumber(ctx context.Context, number int) error {
	h.site.renumbered.Store(h.Name, number)
	return h.site.call(ctx, "host", "renumber", h.Name, strconv.Itoa(number))
}

// Install installs a package of Debian's, with Debian's settings.
func (h *Host) Install(ctx context.Context, name string) error {
	return h.site.call(ctx, "host", "install", h.Name, name)
}

// InstallFirewalld installs Debian's firewalld, and Python with it, and returns once it filters. Its
// zone is public, which lets SSH in.
func (h *Host) InstallFirewalld(ctx context.Context) error {
	return h.site.call(ctx, "host", "firewalld", h.Name)
}

// AddIPv6 gives the host at 10.77.0.N the address fd77::N/64, with the same digits, and a default
// route. Both outlast a reboot.
func (h *Host) AddIPv6(ctx context.Context) (netip.Addr, error) {
	address, err := h.site.output(ctx, "host", "ipv6", h.Name)
	if err != nil {
		return netip.Addr{}, err
	}
	return netip.ParseAddr(strings.TrimSpace(address))
}
