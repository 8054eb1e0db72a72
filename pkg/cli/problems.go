package cli

import (
	"github.com/kubejet/kubejet/pkg/internal/fail"
)

func usage(cause, next string) error {
	return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: cause, Next: next}
}

func fileExists(cause string) error {
	return &fail.Problem{Kind: fail.Refused, ID: "file-exists", Cause: cause, Next: "Name another file."}
}

func unwritable(what string, err error) error {
	return usage("cannot write the "+what+": "+err.Error(), "Name a file in a folder that you can write.")
}
