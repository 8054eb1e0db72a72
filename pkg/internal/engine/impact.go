package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/run"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file sums a proposal up for the person who has to approve it.

// Notice is what only the operation knows of its consequences. The rest is read from the steps.
type Notice struct {
	// Goals say what goes from what to what. Without any, the steps' titles have to say it.
	Goals []string
	// Stops are the applications that stop, each with the reason.
	Stops        []string
	Irreversible []string
	WayBack      string

	moves [][2]string
}

// AddMove adds the goal that something goes from one value to another.
func (n *Notice) AddMove(what string, from, to fmt.Stringer) {
	n.Goals = append(n.Goals, fmt.Sprintf("%s %s -> %s", what, from, to))
	n.moves = append(n.moves, [2]string{from.String(), to.String()})
}

// Impact is the consequences of a proposal and of its later stages. Its JSON is a contract with scripts.
type Impact struct {
	// Cluster is the name that the site has chosen.
	Cluster  string         `json:"cluster"`
	Changes  []string       `json:"changes"`
	Restarts []Interruption `json:"restarts"`
	Drains   Interruption   `json:"drains"`
	// APIOutages is how often no API server answers, and APIDownSeconds about how long in all.
	APIOutages     int `json:"api_outages"`
	APIDownSeconds int `json:"api_down_seconds"`
	// APIIsDown is set if it does not answer before the run.
	APIIsDown bool `json:"api_is_down"`
	// APIGone is set if the API does not come back.
	APIGone      bool          `json:"-"`
	Stops        []string      `json:"stops"`
	Commands     []SiteCommand `json:"commands"`
	Irreversible []string      `json:"irreversible"`
	WayBack      string        `json:"way_back"`
	Seconds      int           `json:"seconds"`
}

// Interruption is one thing that happens to several hosts. One with no hosts concerns the cluster's own pods, and What then says at which pace.
type Interruption struct {
	What   string   `json:"what"`
	Hosts  []string `json:"hosts"`
	AtOnce int      `json:"at_once"`
}

// SiteCommand is a command of --run or of a hook, with the hosts that it runs on or for.
type SiteCommand struct {
	step.Command
	Hosts []string `json:"hosts"`
}

func sketches(stages []Stage) (plans []step.Plan) {
	for _, stage := range stages {
		plans = append(plans, stage.Sketch...)
	}
	return plans
}

func (p *Proposal) plans() []step.Plan { return append([]step.Plan{p.steps}, sketches(p.Then)...) }

// Impact sums up this stage and those that follow.
func (p *Proposal) Impact() Impact {
	plans := p.plans()
	steps := slices.Concat(plans...)
	name, _ := p.Seen.Inventory.Name() // a broken kubejet_name must not stop a command, and `inventory check` reports it
	impact := Impact{
		Cluster: name, Changes: inOrder(p.Notice.Goals, p.changes(steps)), Restarts: []Interruption{},
		Drains:    interruption("drain", plans, func(each step.Step) bool { return each.Effect.Drains }),
		APIIsDown: p.Seen.APIError != nil && !p.Seen.Founding, APIGone: p.Destroys, Stops: inOrder(p.Notice.Stops), Commands: commandsOf(plans),
		Irreversible: inOrder(p.Notice.Irreversible, irreversible(steps)), WayBack: p.Notice.WayBack, Seconds: int(run.Usual(plans...).Seconds()),
	}
	for _, what := range inOrder(lists.Map(steps, restarted)...) {
		impact.Restarts = append(impact.Restarts, interruption(what, plans, func(each step.Step) bool { return slices.Contains(restarted(each), what) }))
	}
	stopsAPI := apiStoppers(p.Scope)
	for _, plan := range plans {
		impact.APIOutages += slices.Max(append(turns(plan, stopsAPI), 0))
		impact.APIDownSeconds += int(slices.Max(append(run.Ends(plan, only(stopsAPI, step.Step.Usual)), 0)).Seconds())
	}
	return impact
}

// restarted lists what a step restarts. For a step with no host that is one text, which also gives the pace.
func restarted(each step.Step) []string {
	if each.Effect.Programs != nil {
		return each.Effect.Programs
	}
	return []string{each.Restarts}
}

// inOrder gives each text once, where it first comes, and none that is empty.
func inOrder(texts ...[]string) []string {
	listed := map[string]bool{"": true}
	return append([]string{}, lists.Filter(slices.Concat(texts...), func(text string) bool {
		isNew := !listed[text]
		listed[text] = true
		return isNew
	})...)
}

// only gives the other steps no time.
func only(counts func(step.Step) bool, takes func(step.Step) time.Duration) func(step.Step) time.Duration {
	return func(each step.Step) time.Duration {
		if counts(each) {
			return takes(each)
		}
		return 0
	}
}

// turns gives each step the length of the longest chain of counted steps that ends with it. Counted steps with the same number may run at once.
func turns(plan step.Plan, counts func(step.Step) bool) []int {
	return lists.Map(run.Ends(plan, only(counts, func(step.Step) time.Duration { return 1 })), func(end time.Duration) int { return int(end) })
}

func interruption(what string, plans []step.Plan, counts func(step.Step) bool) Interruption {
	found := Interruption{What: what}
	for _, plan := range lists.Filter(plans, func(plan step.Plan) bool { return slices.ContainsFunc(plan, counts) }) {
		together := map[int][]string{}
		for i, turn := range turns(plan, counts) {
			if counts(plan[i]) {
				together[turn] = append(together[turn], plan[i].Host)
			}
		}
		for _, turn := range slices.Sorted(maps.Keys(together)) {
			hosts := inOrder(together[turn])
			found.Hosts, found.AtOnce = append(found.Hosts, hosts...), max(found.AtOnce, len(hosts))
		}
	}
	found.Hosts = inOrder(found.Hosts)
	return found
}

// apiStoppers gives the test of whether no API server answers during a step.
func apiStoppers(s converge.Scope) func(step.Step) bool {
	if s.Site == nil {
		return func(step.Step) bool { return false }
	}
	last, needed := s.LastAPIServer(), s.NeededMembers()
	return func(each step.Step) bool {
		lastServer, neededMember := last != "" && each.Host == last, slices.Contains(needed, each.Host)
		if each.Effect.StopsStaticPods {
			return lastServer || neededMember && !s.Cluster.Etcd.OnHost
		}
		return map[step.Disruption]bool{
			step.APIServer: lastServer, step.APIServers: last != "", step.WholeControlPlane: true,
			step.EtcdMember: neededMember, step.EtcdPause: neededMember, step.Host: lastServer || neededMember,
		}[each.Disrupts]
	}
}

func commandsOf(plans []step.Plan) []SiteCommand {
	all := []SiteCommand{}
	for _, each := range slices.Concat(plans...) {
		for _, command := range each.Effect.Commands {
			i := slices.IndexFunc(all, func(listed SiteCommand) bool { return listed.Command == command })
			if i < 0 {
				i, all = len(all), append(all, SiteCommand{Command: command})
			}
			all[i].Hosts = append(all[i].Hosts, each.Host)
		}
	}
	for i := range all {
		all[i].Hosts = inOrder(all[i].Hosts)
	}
	return all
}

func irreversible(steps step.Plan) []string {
	return withHosts(steps, func(each step.Step) []string { return []string{each.Effect.Irreversible} })
}

// withHosts gives each text once, after the hosts whose steps have it.
func withHosts(steps step.Plan, textsOf func(step.Step) []string) []string {
	var texts []string
	hosts := map[string][]string{}
	for _, each := range steps {
		for _, text := range textsOf(each) {
			texts, hosts[text] = append(texts, text), append(hosts[text], each.Host)
		}
	}
	return lists.Map(inOrder(texts), func(text string) string {
		if names := inOrder(hosts[text]); len(names) > 0 {
			return text + " (" + lists.Brief(names, "hosts") + ")"
		}
		return text
	})
}

// changes are the versions that move, then the settings, and then the other work if no goal has said what it is.
// A new host has no old values, and so nothing to show.
func (p *Proposal) changes(steps step.Plan) []string {
	steps = lists.Filter(steps, func(each step.Step) bool {
		host := p.Seen.Hosts[each.Host]
		return !p.Seen.Founding && len(each.Changes) > 0 && (host == nil || !host.Blank())
	})
	if work := lists.Reject(steps, onlyRecords); len(work) > 0 {
		steps = work
	}
	values := lists.Reject(append(withHosts(steps, versionsOf), withHosts(steps, settingsOf)...), p.Notice.says)
	return append(values, withHosts(steps, func(each step.Step) []string {
		if len(p.Notice.Goals) > 0 || len(versionsOf(each))+len(settingsOf(each)) > 0 {
			return nil
		}
		return []string{titleOf(each)}
	})...)
}

// says reports whether a change only repeats a goal's two values, as the kubelet's does the versions of Kubernetes.
func (n Notice) says(change string) bool {
	return slices.ContainsFunc(n.moves, func(move [2]string) bool {
		return strings.Contains(change, move[0]) && strings.Contains(change, move[1])
	})
}
