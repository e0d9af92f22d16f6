package statefile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"kld/pkg/addr"
)

func (r *reader) readResource() error {
	objects := r.objectBuffer[:0]
	header, err := r.readObject("a resource", func(name string) ([]byte, error) {
		if name != "instances" {
			return r.readValue()
		}
		return r.readContainer(name, "[]", func() error {
			body, err := r.keepObject("an instance")
			objects = append(objects, Object{Body: body})
			return err
		})
	})
	if err != nil {
		return err
	}

	// The buffer is reused, and a copy has no spare room.
	r.objectBuffer = objects
	objects = append([]Object(nil), objects...)

	address, err := addressOf(header)
	if err != nil {
		return fmt.Errorf("resource %d of the state: %w", len(r.file.Resources)+1, err)
	}
	if err := checkProvider(view(header).Get("provider"), r.limits.Provider); err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	for i := range objects {
		objects[i], err = parseObject(objects[i].Body, r.limits.Provider)
		if err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
	}

	slices.SortFunc(objects, Object.Compare)
	for i := 1; i < len(objects); i++ {
		if objects[i].Compare(objects[i-1]) == 0 {
			return fmt.Errorf("the state holds the instance %s twice", addr.Instance{Resource: address, Key: objects[i].Key})
		}
	}

	r.file.Resources = append(r.file.Resources, Resource{Addr: address, Header: header, Objects: objects})
	return checkName("a resource", address.Block().String())
}

func addressOf(header []byte) (addr.Resource, error) {
	var module, mode, resourceType, name gjson.Result
	view(header).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "module":
			module = value
		case "mode":
			mode = value
		case "type":
			resourceType = value
		case "name":
			name = value
		}
		return true
	})

	if module.Type != gjson.String && module.Type != gjson.Null {
		return addr.Resource{}, errors.New(`"module" must be a string`)
	}
	if len(module.Str) > 1<<16 {
		return addr.Resource{}, fmt.Errorf("%w: the module address is longer than 64 KiB", ErrLimit)
	}

	instance, err := addr.ParseModuleInstance(module.Str)
	if err != nil {
		return addr.Resource{}, err
	}
	return instance.Resource(addr.Mode(mode.Str), resourceType.Str, name.Str)
}

// ParseObject reads the keys of an instance object, which must be valid, compact JSON.
func ParseObject(body []byte) (object Object, err error) { return parseObject(body, Widest.Provider) }

func parseObject(body []byte, maxProvider int) (object Object, err error) {
	object.Body = body
	view(body).ForEach(func(key, value gjson.Result) bool {
		switch {
		case value.Type == gjson.Null: // the same as absent
		case key.Str == "index_key" && value.Type == gjson.String:
			object.Key = addr.StringKey(value.Str)
		case key.Str == "index_key":
			index, problem := strconv.ParseUint(value.Raw, 10, 31)
			object.Key = addr.IntKey(int(index))
			if problem != nil {
				err = errors.New(`"index_key" must be a string or a whole number`)
			}
		case key.Str == "provider":
			err = checkProvider(value, maxProvider)
		case key.Str == "deposed":
			object.Deposed = value.Str
			if value.Type != gjson.String || len(value.Str) > maxDeposed || !printable(value.Str) {
				err = errors.New(`"deposed" must be a short key`)
			}
		}
		return err == nil
	})
	return object, err
}

func checkProvider(provider gjson.Result, limit int) error {
	if len(provider.Str) > limit {
		return fmt.Errorf("the name of its provider has %d bytes, and the limit is %d", len(provider.Str), limit)
	}
	return nil
}
