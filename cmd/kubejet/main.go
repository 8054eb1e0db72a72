// Command kubejet installs, grows and shrinks Kubernetes clusters over SSH, from a kubespray inventory.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"github.com/kubejet/kubejet/pkg/cli"
)

func main() {
	// Helm writes its remarks on values there, and they may quote a secret.
	log.SetOutput(io.Discard)
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	// kustomize prints a line for each deprecated field, names no file, and has no switch. Writes to a nil file are dropped.
	os.Stderr = nil
	os.Exit(cli.Run(context.Background(), os.Args[1:], streams))
}
