package values_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"kld/internal/testkit/configtest"
	"kld/internal/testkit/lab"
	"kld/internal/testkit/must"
)

// calls has one expression on each line. kl must know the value of each.
const calls = `[abs(-1.5), ceil(1.2), floor(-1.2), max(1, 3), min([2, 1]...), parseint("ff", 16), pow(2, 10), range(1, 7, 2)]
[chomp("a\r\n"), format("%05.1f %q %v", 1.25, "a", [1]), formatlist("%s-%s", ["a", "b"], "c"), indent(2, "a\nb")]
[join("-", ["a"], ["b"]), lower("ÄB"), upper("ß"), title("a b-c"), strrev("añb"), substr("hello", -3, -1), split(",", "")]
[regex("(?P<a>\\d+)", "x12"), regexall("[a-z]", "a1b"), trim("?a!", "!?"), trimprefix("aab", "a"), trimsuffix("abb", "b"), trimspace(" a\n")]
[replace("a.b", ".", "-"), replace("a1", "/(\\d)/", "<$1>"), replace("a/b", "/", "-"), replace("ab", "//", "-"), replace("ab", "", "-")]
[startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", ""), startswith(12, 1)]
[basename("a/b/"), basename(""), dirname("a"), dirname("a/b/../c/d"), pathexpand("a/~")]
[chunklist([1, 2, 3], 2), coalescelist([], [1]), compact(["a", "", null]), concat([1], ["a"]), contains([1], "1"), distinct([1, "1", 2])]
[element([1, 2], 3), flatten([[1, [2]], toset([3])]), keys({ b = 1, a = 2 }), values({ b = 1, a = 2 }), reverse([1, "a"]), slice([1, 2, 3], 1, 2)]
[merge({ a = 1 }, null, { a = { b = 2 } }), sort([10, 9]), zipmap(["a", "a"], [1, 2])]
[setintersection([1, 2], ["2"]), setproduct(["a"], [1, 2]), setsubtract(["a", "b"], ["a"]), setunion([2], [1])]
[coalesce("", null, "a"), coalesce(null, 1, "a"), coalesce(0, 1), coalesce(false, true), coalesce([], [1])]
[length("añ👍🏽"), length({ a = 1 }), length(toset([1, 1])), length([]), length(tomap({}))]
[lookup({ a = 1 }, "a"), lookup({ a = 1 }, "b", null), lookup(tomap({ a = "x" }), "b", 1), lookup({ a = null }, "a", 1), lookup({ 1 = 2 }, 1, 3)]
[tobool("true"), tonumber("1e3"), tostring(1.50), tostring(null), tolist([1, "a"]), tomap({ a = 1, b = true, c = "" }), toset(["b", "a", "b"])]
[csvdecode("a,b\n1,2"), jsondecode("{\"a\": [1.0, null]}"), jsonencode({ a = "<&>" }), yamlencode({ a = [1, "2", "b\nc"] })]
yamldecode("a: yes\nb: 010\nc: 2001-01-01\nd: ~\ne: &x {f: 1}\ng: {<<: *x}\n1: 0x10")
[base64encode("ä"), base64decode("w6Q="), md5("ä"), sha1(""), sha256(1), nonsensitive(sensitive("a"))]
[cidrsubnet("10.1.2.3/16", 8, 255), cidrsubnet("10.0.0.0/8", 0, 0), cidrsubnet("fd00::/56", 16, 162)]
[try(tonumber("a"), 1), try(file("missing"), 2), try(regex("x", "a"), 3), try(replace(null, "a", "b"), 4), can(lower(1)), can(sort(["a"]))]
[try({}.a, [][0], "c"), can({}.a), can(1), core::upper("a")]
[file("texts/a.txt"), fileexists("texts/a.txt"), fileexists("missing"), templatefile("greeting.tpl", { names = ["a", "b"] })]
[fileset("texts", "*"), fileset(".", "texts/**"), fileset("texts/deep", "../*.{txt,md}"), fileset("missing", "*"), fileset("./texts/", "?.txt")]
[abspath("a/../b"), path.cwd, path.module, terraform.workspace]`

func TestFunctionsAgreeWithTheBinary(t *testing.T) {
	tofu := must.Get(lab.Tool("tofu"))(t)
	expressions := strings.Split(calls, "\n")

	var text strings.Builder
	var names []string
	for i, expression := range expressions {
		fmt.Fprintf(&text, "locals { x%d = %s }\n", i, expression)
		names = append(names, fmt.Sprint("local.x", i))
	}

	files := around.With(configtest.Files{"main.tf": text.String()})
	delete(files, "around.tf")
	loaded := files.Load(t)

	console := lab.Command{Path: tofu, Args: []string{"console"}, Dir: loaded.Root, Env: []string{"HOME=" + t.TempDir()}}.Cmd(t.Context())
	console.Stdin = strings.NewReader("jsonencode([" + strings.Join(names, ", ") + "])\n")
	said, err := console.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, said)
	}

	var results []json.RawMessage
	must.OK(t, json.Unmarshal([]byte(must.Get(strconv.Unquote(strings.TrimSpace(string(said))))(t)), &results))
	for i, name := range names {
		if got := valueOf(t, loaded, name); got != string(results[i]) {
			t.Errorf("%s\nis %s\nbut the binary has %s", expressions[i], got, results[i])
		}
	}
}
