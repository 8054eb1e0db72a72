package inventory

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/inventory/jinja"
	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

// evaluation is the scope in which the templates of one variable run. It notes all that they read.
type evaluation struct {
	*link
	out *result
	// nesting counts template lookups within one another.
	nesting int
	// passwords counts the throwaway passwords made so far.
	passwords int
}

func evaluate(here *link) *result {
	e := &evaluation{link: here, out: &result{vaulted: here.variable.vaulted}}
	value, err := py.Map(here.variable.raw, e.leaf)
	if err != nil {
		e.out.failure = newFailure(here.variable, err, e.out.vaulted)
	}
	e.out.value = value
	e.out.bulky = e.out.bulky || isBulky(value, len(here.host.inventory.tree.hostOrder))
	return e.out
}

// isBulky reports whether a value has more bytes than a large inventory has hosts.
func isBulky(value any, hosts int) bool {
	const large = 500
	size := 0
	return hosts >= large && py.Any(value, func(leaf any) bool {
		text, _ := leaf.(string)
		size += max(1, len(text))
		return size >= hosts
	})
}

func (e *evaluation) leaf(value any) (any, error) {
	switch value := value.(type) {
	case yaml11.Unsafe:
		return string(value), nil
	case yaml11.Vaulted:
		e.out.vaulted = true
		keyring := e.host.inventory.keyring
		plain, p := keyring.decrypt(string(value), e.variable.position, e.variable.name)
		if p != nil {
			return nil, p
		}
		keyring.remember(plain)
		return plain, nil
	case string:
		if jinja.IsTemplate(value) {
			return e.render(value)
		}
	}
	return value, nil
}

type compiled struct {
	template *jinja.Template
	err      error
}

func (inv *Inventory) compile(source string) (*jinja.Template, error) {
	stored, found := inv.templates.Load(source)
	if !found {
		template, err := jinja.Compile(source)
		stored, _ = inv.templates.LoadOrStore(source, compiled{template, err})
	}
	return stored.(compiled).template, stored.(compiled).err
}

func (e *evaluation) render(source string) (any, error) {
	template, err := e.host.inventory.compile(source)
	if err != nil {
		return nil, err
	}
	// "{{ name }}" keeps a number or a null, but only one that was written as such.
	if name := template.LoneName(); name != "" {
		r := e.read(name)
		if _, isNumber := py.Float(r.value); r.written && (isNumber || r.value == nil) {
			return r.value, nil
		}
	}
	return template.Render(e)
}

func (e *evaluation) read(name string) *result {
	if i := slices.IndexFunc(e.out.inputs, func(in input) bool { return in.name == name }); i >= 0 {
		return e.out.inputs[i].result
	}
	r := e.host.resolve(name, e.link)
	e.out.inputs = append(e.out.inputs, input{name, r})
	e.out.vaulted, e.out.bulky = e.out.vaulted || r.vaulted, e.out.bulky || r.bulky
	return r
}

// Resolve gives a template the value of a name.
func (e *evaluation) Resolve(name string) (any, error) {
	switch name {
	case "hostvars":
		return hostVars{e}, nil
	case "vars":
		return ownVars{e}, nil
	}
	r := e.read(name)
	for _, other := range standIns[name] {
		if r.absent {
			r = e.read(other)
		}
	}
	return templateValue(name, r)
}

// templateValue makes a variable that rests on something undefined count as undefined, so that default catches it.
func templateValue(name string, r *result) (any, error) {
	switch {
	case r.absent:
		return &jinja.Undefined{Name: name}, nil
	case r.failure == nil:
		return r.value, nil
	case r.failure.isUndefined():
		return &jinja.Undefined{Name: name, Cause: r.failure}, nil
	}
	return nil, r.failure
}

// hostVars is Ansible's hostvars.
type hostVars struct{ *evaluation }

func (v hostVars) Keys() []string { return hostNames(v.host.inventory.tree.hostOrder) }

func (v hostVars) Get(name string) (any, bool, error) {
	host := v.host.peer(name)
	if host == nil && isLocal(name) {
		local, err := v.host.inventory.localhost()
		return peerVars{v.evaluation, local}, err == nil, err
	}
	return peerVars{v.evaluation, host}, host != nil, nil
}

// peerVars is one entry of hostvars. As in Ansible, it does not hold the defaults.
type peerVars struct {
	*evaluation
	peer *Host
}

func (v peerVars) note(name string) {
	if !slices.Contains(v.out.peerNames, name) {
		v.out.peerNames = append(v.out.peerNames, name)
	}
}

func (v peerVars) Keys() []string {
	v.note("ansible_facts")
	return v.peer.visibleNames(false)
}

func (v peerVars) Get(name string) (any, bool, error) {
	v.note(name)
	if variable := v.peer.definition(name); variable != nil && variable == v.peer.inventory.defaults[name] {
		return nil, false, nil
	}
	r := v.peer.resolve(name, v.link)
	v.out.vaulted = v.out.vaulted || r.vaulted
	value, err := templateValue(name, r)
	return value, !r.absent, err
}

// ownVars is Ansible's vars.
type ownVars struct{ *evaluation }

func (v ownVars) Keys() []string {
	// The names differ from host to host, and with the facts.
	v.read("inventory_hostname")
	v.read("ansible_facts")
	return v.host.visibleNames(true)
}

func (v ownVars) Get(name string) (any, bool, error) {
	value, err := v.Resolve(name)
	undefined, isUndefined := value.(*jinja.Undefined)
	return value, !isUndefined || undefined.Cause != nil, err
}
