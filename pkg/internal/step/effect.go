package step

import "time"

// Effect is what the person who approves a plan has to know of a step, beyond its changes and restarts.
type Effect struct {
	// Drains is set if the step moves the pods off its node.
	Drains bool
	// Programs lists what the step restarts, where that is more than one thing.
	Programs []string
	// StopsStaticPods is set if a restart of the kubelet takes the control plane's pods with it.
	StopsStaticPods bool
	// Irreversible says what of the step cannot be undone, or is "".
	Irreversible string
	// Commands are the site's own, which the step runs.
	Commands []Command
	// Pauses is how long the step waits on purpose.
	Pauses time.Duration
}

// Command is a shell command of the site's.
type Command struct {
	Text string `json:"text"`
	// Local is set if it runs on the operator's machine. Otherwise it runs as root on the step's host.
	Local bool `json:"local"`
}

// usualRestarts are how long a restart takes until its service answers again. They are round figures from the lab, with a server's firmware added to a reboot.
var usualRestarts = map[Disruption]time.Duration{
	Kubelet: 5 * time.Second, Runtime: 5 * time.Second, EtcdPause: 5 * time.Second, EtcdMember: 20 * time.Second,
	APIServer: 15 * time.Second, APIServers: 30 * time.Second, WholeControlPlane: time.Minute, Host: 2 * time.Minute,
}

// Usual is about how long the step takes. It only feeds the estimates that a user sees.
func (s Step) Usual() time.Duration {
	took := time.Second + s.Effect.Pauses + time.Duration(len(s.Downloads)+len(s.Pulls))*2*time.Second
	switch {
	case s.Effect.StopsStaticPods:
		took += usualRestarts[APIServer]
	case s.Disrupts != 0:
		took += usualRestarts[s.Disrupts]
	case s.Effect.Drains, s.Restarts != "" && s.Host == "":
		took += 20 * time.Second
	case s.Restarts != "", s.Achieves(Verified, APIReachable, Registered):
		took += 5 * time.Second
	}
	return took
}
