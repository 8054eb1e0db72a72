package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring reads each key file once, and shares one connection to each ssh-agent.
type keyring struct {
	ask func(keyFile string) ([]byte, error)
	// asking lets only one passphrase prompt use the terminal at a time.
	asking sync.Mutex
	files  sync.Map // path to func() (*keyFile, error)

	mu     sync.Mutex
	agents map[string][]ssh.Signer
	conns  []net.Conn
}

// offer is a key or certificate to log in with.
type offer struct {
	source string
	signer ssh.Signer
}

// lockedError says that a key's passphrase is missing or wrong.
type lockedError struct {
	file   string
	reason error
}

func (e *lockedError) Error() string { return fmt.Sprintf("%s: %v", e.file, e.reason) }

// keyFile is a signer that asks for its passphrase only when a host has accepted its public half.
type keyFile struct {
	public ssh.PublicKey
	unlock func() (ssh.Signer, error)
	// unusable is set when only ssh-agent can sign for this key.
	unusable error
}

func (k *keyFile) PublicKey() ssh.PublicKey { return k.public }

func (k *keyFile) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return k.SignWithAlgorithm(random, data, "")
}

func (k *keyFile) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signer, err := k.unlock()
	if err != nil {
		return nil, err
	}
	return signer.(ssh.AlgorithmSigner).SignWithAlgorithm(random, data, algorithm)
}

// offers returns the key in a file, after its certificates. A file that does not exist gives none.
func (r *keyring) offers(path string, certificates []string, inAgent []ssh.Signer) ([]offer, error) {
	load, _ := r.files.LoadOrStore(path, sync.OnceValues(func() (*keyFile, error) { return r.load(path) }))
	key, err := load.(func() (*keyFile, error))()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	signer := findSigner(inAgent, key.public)
	if signer == nil {
		if key.unusable != nil {
			return nil, key.unusable
		}
		signer = key
	}
	offers := withCertificates(offer{path, signer}, append([]string{strings.TrimSuffix(path, ".pub") + "-cert.pub"}, certificates...))
	for _, held := range inAgent {
		if certificate := asCertificate(held.PublicKey()); certificate != nil && sameKey(certificate.Key, key.public) {
			offers = append([]offer{{"ssh-agent's certificate for " + path, held}}, offers...)
		}
	}
	return offers, nil
}

func (r *keyring) load(path string) (*keyFile, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(content)
	if err == nil {
		return &keyFile{public: signer.PublicKey(), unlock: func() (ssh.Signer, error) { return signer, nil }}, nil
	}
	key := &keyFile{public: readPublicKey(strings.TrimSuffix(path, ".pub") + ".pub")}
	missing, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if encrypted && missing.PublicKey != nil {
		key.public = missing.PublicKey
	}
	switch {
	case !encrypted:
		// The file may be a hardware token's key, or a public key that selects one of ssh-agent's keys.
		key.unusable = fmt.Errorf("%s, which is not loaded in ssh-agent: %w", path, err)
	case r.ask == nil:
		key.unusable = &lockedError{path, errors.New("there is no terminal to ask for its passphrase")}
	default:
		key.unlock = sync.OnceValues(func() (ssh.Signer, error) { return r.decrypt(path, content) })
	}
	if key.public != nil {
		return key, nil
	}
	if key.unusable != nil {
		return nil, key.unusable
	}
	// The old PEM format encrypts the public half too.
	if signer, err = key.unlock(); err != nil {
		return nil, err
	}
	key.public = signer.PublicKey()
	return key, nil
}

func (r *keyring) decrypt(path string, content []byte) (ssh.Signer, error) {
	r.asking.Lock()
	defer r.asking.Unlock()
	passphrase, err := r.ask(path)
	if err != nil {
		return nil, &lockedError{path, err}
	}
	signer, err := ssh.ParsePrivateKeyWithPassphrase(content, passphrase)
	if err != nil {
		return nil, &lockedError{path, errors.New("the passphrase is wrong")}
	}
	return signer, nil
}

// agentSigners returns the keys of the ssh-agent at socket. Like ssh, it returns none if the agent is gone.
func (r *keyring) agentSigners(socket string) []ssh.Signer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if signers, known := r.agents[socket]; known || socket == "" {
		return signers
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil
	}
	r.conns = append(r.conns, conn)
	// An agent that was forwarded over a connection which has since died accepts connections and never answers, so set a deadline.
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	signers, _ := agent.NewClient(conn).Signers()
	_ = conn.SetDeadline(time.Time{})
	if r.agents == nil {
		r.agents = map[string][]ssh.Signer{}
	}
	r.agents[socket] = signers
	return signers
}

func (r *keyring) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

// withCertificates returns an offer for each certificate file that belongs to the key, followed by the key itself.
func withCertificates(key offer, files []string) []offer {
	var offers []offer
	for _, file := range files {
		if certificate, ok := readPublicKey(file).(*ssh.Certificate); ok {
			if signer, err := ssh.NewCertSigner(certificate, key.signer); err == nil {
				offers = append(offers, offer{file, signer})
			}
		}
	}
	return append(offers, key)
}

func readPublicKey(path string) ssh.PublicKey {
	content, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	return key
}

// asCertificate parses the key anew, since ssh-agent's keys are opaque.
func asCertificate(key ssh.PublicKey) *ssh.Certificate {
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	certificate, _ := parsed.(*ssh.Certificate)
	return certificate
}

func findSigner(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if sameKey(signer.PublicKey(), key) {
			return signer
		}
	}
	return nil
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
