package values

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"kld/internal/kl/config"
)

// shared are the functions that the binaries take from the same libraries as kl.
var shared = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "max": stdlib.MaxFunc,
	"min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc, "range": stdlib.RangeFunc,

	"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
	"join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
	"split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc,
	"trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
	"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,

	"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
	"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
	"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc,
	"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc,
	"sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
	"yamldecode": yaml.YAMLDecodeFunc, "yamlencode": yaml.YAMLEncodeFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
}

// call is the body of a function. Its arguments may be anything.
type call func(args []cty.Value) (cty.Value, error)

// builtIns returns the functions that kl evaluates. Any other gives an unknown value.
func (e *Evaluator) builtIns() map[string]function.Function {
	calls := map[string]call{
		"basename":     onStrings(1, func(s []string) (cty.Value, error) { return cty.StringVal(filepath.Base(s[0])), nil }),
		"dirname":      onStrings(1, func(s []string) (cty.Value, error) { return cty.StringVal(filepath.Dir(s[0])), nil }),
		"startswith":   onStrings(2, func(s []string) (cty.Value, error) { return cty.BoolVal(strings.HasPrefix(s[0], s[1])), nil }),
		"endswith":     onStrings(2, func(s []string) (cty.Value, error) { return cty.BoolVal(strings.HasSuffix(s[0], s[1])), nil }),
		"strcontains":  onStrings(2, func(s []string) (cty.Value, error) { return cty.BoolVal(strings.Contains(s[0], s[1])), nil }),
		"replace":      onStrings(3, replace),
		"base64encode": onStrings(1, base64Encode),
		"base64decode": onStrings(1, base64Decode),
		"cidrsubnet":   onStrings(3, cidrSubnet),
		"md5":          hexDigest(md5.New),
		"sha1":         hexDigest(sha1.New),
		"sha256":       hexDigest(sha256.New),
		"sensitive":    withSensitivity(true),
		"nonsensitive": withSensitivity(false),
		"coalesce":     coalesce,
		"length":       length,
		"lookup":       lookup,

		"abspath":      onStrings(1, e.abspath),
		"pathexpand":   onStrings(1, func(s []string) (cty.Value, error) { return cty.StringVal(expandHome(s[0])), nil }),
		"file":         onStrings(1, e.file),
		"fileexists":   onStrings(1, e.fileExists),
		"fileset":      onStrings(2, e.fileSet),
		"templatefile": e.templateFile,
	}
	for name, library := range shared {
		calls[name] = fromLibrary(library)
	}
	for _, name := range []string{"tolist", "toset"} {
		calls[name] = onList(calls[name])
	}

	functions := map[string]function.Function{"try": tryfunc.TryFunc, "can": tryfunc.CanFunc}
	for name, body := range calls {
		functions[name] = withDoubt(body)
	}
	return functions
}

// admitFunctions gives an unknown result to each function in an expression that kl does not have.
// Left out of the table it would be an error, which try would take for the binary's own.
func (e *Evaluator) admitFunctions(syntax hclsyntax.Expression) {
	config.VisitCalls(syntax, func(name string, written *hclsyntax.FunctionCallExpr) {
		known, isKnown := e.functions[name]
		if !isKnown {
			known = unknownFunction
		}
		e.functions[written.Name] = known
	})
}

var errCannotTell = errors.New("only the binary can evaluate this")

// sureError is a failure that the binary's function has too, so that try goes on to its next argument in both.
type sureError struct{ error }

// fromLibrary wraps a function that is the binary's own. With an unknown argument, it may fail where the binary's does not.
func fromLibrary(library function.Function) call {
	return func(args []cty.Value) (cty.Value, error) {
		converted, err := convertArguments(library, args)
		if err != nil {
			return cty.NilVal, err
		}

		result, err := library.Call(converted)
		if err != nil && cty.TupleVal(args).IsWhollyKnown() {
			err = sureError{err}
		}
		return result, err
	}
}

var unknownFunction = withDoubt(func([]cty.Value) (cty.Value, error) { return cty.NilVal, errCannotTell })

// withDoubt turns each error of a function but a sureError into an unknown value, since the binary's function
// may not share it. Any error that an expression then has, such as a missing attribute, the binary has too.
func withDoubt(body call) function.Function {
	anything := function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true}

	return function.New(&function.Spec{
		VarParam: &anything,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			result, err := body(args)
			if _, isSure := errors.AsType[sureError](err); err != nil && !isSure {
				return cty.DynamicVal, nil
			}
			return result, err
		},
	})
}

// convertArguments gives each argument the type of its parameter, as HCL does before a call. ["a"] is no list until then.
func convertArguments(library function.Function, args []cty.Value) ([]cty.Value, error) {
	fixed := library.Params()
	converted := make([]cty.Value, len(args))

	for i, arg := range args {
		parameter := library.VarParam()
		if i < len(fixed) {
			parameter = &fixed[i]
		}
		if parameter == nil {
			return nil, errCannotTell
		}

		if parameter.Type.IsListType() || parameter.Type.IsSetType() {
			arg = asList(arg)
		}

		var err error
		converted[i], err = convert.Convert(arg, parameter.Type)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// asList returns a tuple whose elements all have one type as a list, and anything else as it is.
// The library would come to the same list, but only after comparing each element's type with every other's.
func asList(value cty.Value) cty.Value {
	if !value.Type().IsTupleType() || !value.IsKnown() || value.IsNull() || value.IsMarked() {
		return value
	}

	kinds := value.Type().TupleElementTypes()
	if len(kinds) == 0 || kinds[0].HasDynamicTypes() || slices.ContainsFunc(kinds, func(kind cty.Type) bool { return !kind.Equals(kinds[0]) }) {
		return value
	}
	return cty.ListVal(value.AsValueSlice())
}

// onList gives a function its arguments by asList.
func onList(body call) call {
	return func(args []cty.Value) (cty.Value, error) {
		lists := make([]cty.Value, len(args))
		for i, arg := range args {
			lists[i] = asList(arg)
		}
		return body(lists)
	}
}

// onStrings makes a function of so many known strings. Its result is sensitive if any of them is.
func onStrings(count int, body func([]string) (cty.Value, error)) call {
	return func(args []cty.Value) (cty.Value, error) {
		if len(args) != count {
			return cty.NilVal, errCannotTell
		}

		texts := make([]string, count)
		for i, arg := range args {
			if arg.IsNull() {
				return cty.NilVal, sureError{errors.New("the argument is null")}
			}

			var known bool
			if texts[i], known = String(arg); !known {
				return cty.NilVal, errCannotTell
			}
		}

		result, err := body(texts)
		if err != nil {
			return cty.NilVal, err
		}
		return result.WithSameMarks(args...), nil
	}
}

// replace takes what lies between slashes for a regular expression.
func replace(texts []string) (cty.Value, error) {
	subject, pattern, replacement := cty.StringVal(texts[0]), texts[1], cty.StringVal(texts[2])

	if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
		return stdlib.RegexReplace(subject, cty.StringVal(pattern[1:len(pattern)-1]), replacement)
	}
	return stdlib.Replace(subject, cty.StringVal(pattern), replacement)
}

// coalesce skips empty strings too, which the library's does not.
func coalesce(args []cty.Value) (cty.Value, error) {
	kinds := make([]cty.Type, len(args))
	for i, arg := range args {
		if !arg.IsWhollyKnown() || arg.ContainsMarked() {
			return cty.NilVal, errCannotTell
		}
		kinds[i] = arg.Type()
	}

	common, _ := convert.UnifyUnsafe(kinds)
	if common == cty.NilType {
		return cty.NilVal, errCannotTell
	}

	for _, arg := range args {
		value, err := convert.Convert(arg, common)
		if err != nil || !value.IsNull() && !value.RawEquals(cty.StringVal("")) {
			return value, err
		}
	}
	return cty.NilVal, errCannotTell
}

func length(args []cty.Value) (cty.Value, error) {
	if len(args) != 1 || args[0].IsNull() {
		return cty.NilVal, errCannotTell
	}

	switch kind := args[0].Type(); {
	case kind == cty.String:
		return stdlib.Strlen(args[0])
	case kind.IsObjectType():
		return cty.NumberIntVal(int64(len(kind.AttributeTypes()))).WithSameMarks(args[0]), nil
	}
	return stdlib.Length(args[0])
}

// lookup allows a default that is null or missing, which the library's does not.
func lookup(args []cty.Value) (cty.Value, error) {
	if len(args) < 2 || len(args) > 3 || !args[0].IsKnown() || args[0].IsNull() {
		return cty.NilVal, errCannotTell
	}

	collection, marks := args[0].Unmark()
	kind := collection.Type()
	key, isKnown := String(args[1])

	var found cty.Value
	switch {
	case !isKnown, !kind.IsObjectType() && !kind.IsMapType():
		return cty.NilVal, errCannotTell
	case kind.IsObjectType() && kind.HasAttribute(key):
		found = collection.GetAttr(key)
	case kind.IsMapType() && collection.HasIndex(cty.StringVal(key)).True():
		found = collection.Index(cty.StringVal(key))
	case len(args) < 3:
		return cty.NilVal, errCannotTell
	case kind.IsObjectType():
		found = args[2]
	default:
		converted, err := convert.Convert(args[2], kind.ElementType())
		if err != nil {
			return cty.NilVal, err
		}
		found = converted
	}
	return found.WithMarks(marks).WithSameMarks(args[1]), nil
}
