package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
)

// passwordFile reads a password as Ansible does: from the file, or from its output if it is a script.
func (a *app) passwordFile(ctx context.Context, path string) ([]byte, error) {
	var content []byte
	var err error
	if path == "-" {
		content, err = a.readLine()
		if len(content) > 0 {
			err = nil
		}
	} else if content, err = os.ReadFile(path); err == nil && bytes.HasPrefix(content, []byte("#!")) && executable(path) {
		absolute, _ := filepath.Abs(path) // it has just been read
		content, err = exec.CommandContext(ctx, absolute).Output()
	}
	if err == nil {
		content, err = unicode.UTF8BOM.NewDecoder().Bytes(content)
	}
	if content = bytes.TrimSpace(content); err == nil && len(content) > 0 {
		return content, nil
	}
	return nil, &fail.Problem{
		Kind: fail.Usage, ID: "password-file", Cause: fmt.Sprintf("cannot read a password from %s: %v", path, cmp.Or(err, errors.New("it is empty"))),
		Next: "Put the password on the file's only line.",
	}
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0
}

func (a *app) password(ctx context.Context, file string, ask bool, what string) (string, error) {
	var secret []byte
	var err error
	if file != "" {
		secret, err = a.passwordFile(ctx, file)
	} else if ask {
		secret, err = a.askSecret(ctx, what)
	}
	return string(secret), err
}

func (a *app) loginPasswords(ctx context.Context) (options resolve.Options, err error) {
	if options.Password, err = a.password(ctx, a.connectionPasswordFile, a.askPassword, "SSH password"); err != nil {
		return options, err
	}
	options.BecomePassword, err = a.password(ctx, a.becomePasswordFile, a.askBecome, "sudo password")
	if a.askBecome {
		// As in Ansible, Enter at the second question means the same password.
		options.BecomePassword = cmp.Or(options.BecomePassword, options.Password)
	}
	return options, err
}

func (a *app) vaultPasswords(ctx context.Context) (passwords [][]byte, err error) {
	files := a.vaultFiles
	if file := os.Getenv("ANSIBLE_VAULT_PASSWORD_FILE"); file != "" {
		files = append(files, file)
	}
	for _, file := range files {
		password, err := a.passwordFile(ctx, file)
		if err != nil {
			return nil, err
		}
		passwords = append(passwords, password)
	}
	if !a.askVault {
		return passwords, nil
	}
	password, err := a.askSecret(ctx, "Vault password")
	return append(passwords, password), err
}
