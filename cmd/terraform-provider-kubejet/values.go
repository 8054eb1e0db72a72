package main

import (
	"encoding/json"
	"errors"
	"math/big"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// decode fills a struct from Terraform's value, by way of JSON, which is also how variables reach kubejet. What is unknown is left out.
func decode(value tftypes.Value, into any) error {
	converted, err := plain(value)
	if err != nil {
		return err
	}
	written, err := json.Marshal(converted)
	if err != nil {
		return err
	}
	return json.Unmarshal(written, into)
}

func plain(value tftypes.Value) (any, error) {
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
		return nil, nil
	case kind.Is(tftypes.String):
		return as[string](value)
	case kind.Is(tftypes.Bool):
		return as[bool](value)
	case kind.Is(tftypes.Number):
		number, err := as[big.Float](value)
		return json.Number(number.Text('f', -1)), err
	case kind.Is(tftypes.Object{}) || kind.Is(tftypes.Map{}):
		members, errs := as[map[string]tftypes.Value](value)
		object := map[string]any{}
		for name, member := range members {
			var err error
			object[name], err = plain(member)
			errs = errors.Join(errs, err)
		}
		return object, errs
	}
	members, errs := as[[]tftypes.Value](value)
	list := make([]any, len(members))
	for i, member := range members {
		var err error
		list[i], err = plain(member)
		errs = errors.Join(errs, err)
	}
	return list, errs
}

func as[T any](value tftypes.Value) (into T, err error) {
	err = value.As(&into)
	return into, err
}

// isSet tells a value from an attribute that was left out.
func isSet(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }
