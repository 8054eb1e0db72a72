package resolve

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

const mirrorsVariable = "kubejet_mirrors"

// addMirrors gives each host of kubejet_mirrors its CA, client certificate and login, for images and files alike.
func (r *reader) addMirrors(runtime *spec.Runtime) {
	var entries []map[string]vars.Text
	r.Decode(mirrorsVariable, "a list of host, ca, client_cert, client_key, username and password", &entries)
	for _, entry := range entries {
		for _, key := range slices.Sorted(maps.Keys(entry)) {
			if !slices.Contains(strings.Fields("host ca client_cert client_key username password"), key) {
				r.Invalid(mirrorsVariable, "has the key "+key, "Use host, ca, client_cert, client_key, username and password.")
			}
		}
		r.Hide(string(entry["password"]))
		root, valid := mirrorRoot(string(entry["host"]))
		if !valid {
			r.Invalid(mirrorsVariable, "has a host that is empty, or more than a name and a port",
				"Write it like harbor.example:8443, or with http:// before it. A path prefix goes into the *_image_repo and *_url variables.")
			continue
		}
		host := spec.ServedBy(spec.Dialled(root))
		if login := (spec.RegistryLogin{User: string(entry["username"]), Password: string(entry["password"])}); (login.User == "") != (login.Password == "") {
			r.Invalid(mirrorsVariable, "has only half of a login for "+host, "Give username and password, or neither.")
		} else if login.User != "" {
			r.Hide(login.Encoded())
			runtime.Logins[host] = login
		}
		runtime.TLS[host] = r.mirrorTLS(host, entry)
		if !slices.ContainsFunc(runtime.Registries, func(known spec.Registry) bool { return known.Prefix == host }) {
			runtime.Registries = append(runtime.Registries, spec.Registry{
				Prefix: host, Mirrors: []spec.Mirror{{Host: root.Scheme + "://" + host, Capabilities: []string{"pull", "resolve"}}},
			})
		}
	}
	for r := range runtime.Registries {
		registry := &runtime.Registries[r]
		// containerd's fallback server takes no certificates from the mirror entries, so if it needs any, list it as a mirror too.
		places := artifact.Places(registry.Prefix, runtime.Registries)
		last := places[len(places)-1]
		if withTLS(&last, runtime.TLS); len(last.CA)+len(last.Client) > 0 && !slices.ContainsFunc(registry.Mirrors, func(m spec.Mirror) bool { return m.Host == last.Host }) {
			registry.Mirrors = append(registry.Mirrors, places[len(places)-1])
		}
		for i := range registry.Mirrors {
			withTLS(&registry.Mirrors[i], runtime.TLS)
		}
	}
}

func mirrorRoot(written string) (*url.URL, bool) {
	if written = strings.TrimSpace(written); !strings.Contains(written, "://") {
		written = "https://" + written
	}
	root, err := url.Parse(written)
	return root, err == nil && registryHost.MatchString(root.Host) && root.User == nil && strings.Trim(root.Path, "/") == "" && strings.HasPrefix(root.Scheme, "http")
}

func withTLS(mirror *spec.Mirror, known map[string]spec.MirrorTLS) {
	root, err := url.Parse(artifact.APIRoot(*mirror))
	if err != nil {
		return
	}
	own := known[spec.Dialled(root)]
	ca, client := spec.MirrorPaths(spec.Dialled(root))
	if own.CA != "" {
		mirror.CA = append(mirror.CA, ca)
	}
	if own.Client != "" {
		mirror.Client = append(mirror.Client, []string{client, client})
	}
}

func (r *reader) mirrorTLS(host string, entry map[string]vars.Text) spec.MirrorTLS {
	own := spec.MirrorTLS{CA: r.pem(host, "ca", entry), Client: r.pem(host, "client_cert", entry) + r.pem(host, "client_key", entry)}
	if _, err := tls.X509KeyPair([]byte(own.Client), []byte(own.Client)); own.Client != "" && err != nil {
		r.Invalid(mirrorsVariable, "has a client_cert and client_key for "+host+" that do not belong together", "Give both, the key with no password.")
	}
	return own
}

// pem returns an entry's PEM text, which the inventory gives inline or as the path of a local file.
func (r *reader) pem(host, key string, entry map[string]vars.Text) string {
	content, err := r.readPEM(string(entry[key]))
	if err != nil {
		r.Invalid(mirrorsVariable, fmt.Sprintf("has a %s for %s that %v", key, host, err), pemAdvice)
	}
	return content
}

const pemAdvice = "Name a file of this machine, by its path from the inventory's folder. Convert a binary one with `openssl x509 -inform der -in FILE`."

// readPEM takes PEM text or the name of a file with some, and gives "" for nothing. Its error follows the name of what is read.
func (r *reader) readPEM(written string) (_ string, err error) {
	content := []byte(strings.TrimSpace(written))
	if len(content) == 0 {
		return "", nil
	}
	if !strings.Contains(written, "-----BEGIN") {
		if content, err = os.ReadFile(r.LocalPath(string(content))); err != nil {
			return "", fmt.Errorf("cannot be read: %w", err)
		}
	}
	if CleanPEM(content) == "" {
		return "", errors.New("is not PEM text")
	}
	return CleanPEM(content), nil
}

// CleanPEM is the blocks of a PEM file, whatever has been written around them.
func CleanPEM(content []byte) string {
	var cleaned strings.Builder
	content, _ = unicode.UTF8BOM.NewDecoder().Bytes(content) // undecodable content has no PEM block anyway
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		cleaned.Write(pem.EncodeToMemory(block))
	}
	return cleaned.String()
}

// Mirror returns the inventory's TLS settings and login for the mirror at root.
func (inv *Inventory) Mirror(root *url.URL) (spec.MirrorTLS, spec.RegistryLogin, error) {
	r := inv.common()
	sources := r.sources()
	return sources.TLS[spec.Dialled(root)], sources.Logins[spec.Dialled(root)], r.Err()
}

// PlainHTTP reports whether the inventory has the nodes reach the registry at this host and port without TLS.
func (inv *Inventory) PlainHTTP(host string) bool {
	host = spec.Dialled(&url.URL{Scheme: "http", Host: host})
	for _, place := range artifact.Places(host, inv.common().sources().Registries) {
		if root, err := url.Parse(artifact.APIRoot(place)); err == nil && spec.Dialled(root) == host {
			return root.Scheme == "http"
		}
	}
	return false
}
