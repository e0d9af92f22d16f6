package store_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/graphcache"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

func TestMain(m *testing.M) { labtest.Main(m) }

func freshName() model.StateName {
	return model.StateName{Environment: "default", Name: uuid.NewString()}
}

var writer = store.Writer{Actor: "test"}

func TestDaemonsMigrateTogetherAndRefuseANewerSchema(t *testing.T) {
	url := labtest.Database(t)
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			db, err := store.Open(t.Context(), url)
			if err == nil {
				db.Close()
			}
			return err
		})
	}
	must.OK(t, group.Wait())
	must.OK(t, lab.Exec(url, `INSERT INTO kld.migrations (number) VALUES (999)`))
	_, err := store.Open(t.Context(), url)
	must.Fail(t, err, "schema 999", "upgrade kld")
}

// One state takes every sample in turn, so each is also read back from rows that have since ended.
func TestEverySampleReadsBackAsAVersion(t *testing.T) {
	db, name := labtest.Store(t, labtest.Database(t)), freshName()
	var files []*statefile.File
	for _, path := range must.Get(filepath.Glob(labtest.Testdata("states/*.tfstate")))(t) {
		files = append(files, labtest.Parse(t, must.Get(os.ReadFile(path))(t)))
		for range 2 {
			must.Equal(t, must.Get(db.Write(t.Context(), name, files[len(files)-1], writer))(t).Number, int64(len(files)))
		}
	}
	must.Equal(t, len(files), 20)
	for i, file := range files {
		version := must.Get(db.At(t.Context(), name, int64(i+1)))(t)
		must.Equal(t, string(must.Get(db.ReadFile(t.Context(), version))(t).Bytes()), string(file.Bytes()))
		must.Equal(t, version.Size, file.Size())
	}
	must.Equal(t, must.Get(db.Check(t.Context(), must.Get(db.Head(t.Context(), name))(t)))(t), nil)
}

// Long keys share a prefix longer than what an index entry keeps.
var long = strings.Repeat("é", 3000)

var anyResources = rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) labtest.Resource {
	names := rapid.SampledFrom([]string{"a", "b", "c"})
	return labtest.Resource{
		Module: rapid.SampledFrom([]string{"", "module.m[0]", "module.m[10]", `module.m["` + long + `1"]`, `module.m["` + long + `2"]`}).Draw(t, "module"),
		Name:   names.Draw(t, "name"), Value: rapid.SampledFrom([]string{"x", "y\x00"}).Draw(t, "value"),
		Keys:  rapid.SampledFrom([][]string{nil, {}, {"0", "2", "10"}, {`"0"`, `""`}, {`"` + long + `1"`, `"` + long + `2"`}}).Draw(t, "keys"),
		Needs: rapid.SliceOfN(names, 0, 2).Draw(t, "needs"),
	}
}), 0, 6, func(r labtest.Resource) string { return r.Module + r.Name })

func describe(g *closure.Graph) map[addr.Block]closure.Block {
	blocks := map[addr.Block]closure.Block{}
	for address := range g.Addresses() {
		blocks[address], _ = g.Block(address)
	}
	return blocks
}

func TestHistoryCacheAndPruningAgree(t *testing.T) {
	db, ctx := labtest.Store(t, labtest.Database(t)), t.Context()
	cache := graphcache.New(db, 1<<20, nil)
	must.Always(t, func(t *rapid.T) {
		name, files := freshName(), []*statefile.File{}
		var head model.Snapshot
		for serial := range rapid.IntRange(1, 5).Draw(t, "versions") {
			files = append(files, labtest.Parse(t, labtest.State(serial, anyResources.Draw(t, "resources")...)))
			head = must.Get(db.Write(ctx, name, files[serial], writer))(t)
			if rapid.Bool().Draw(t, "asked") {
				must.Equal(t, describe(must.Get(cache.Get(ctx, head))(t)), describe(must.Get(db.LoadGraph(ctx, head))(t)))
			}
		}
		keep := rapid.IntRange(1, len(files)).Draw(t, "keep")
		must.Equal(t, must.Get(db.Prune(ctx, name, store.Retention{Newest: int64(keep)}, true, "test"))(t).Versions, int64(len(files)-keep))
		for i := len(files) - keep; i < len(files); i++ {
			version := must.Get(db.At(ctx, name, int64(i+1)))(t)
			must.Equal(t, must.Get(db.ReadFile(ctx, version))(t), files[i])
			part := slice.Selection{Blocks: []addr.Block{addr.Module{}.Child("m").Block(addr.Managed, "terraform_data", "a")}}
			must.Equal(t, must.Get(db.ReadPart(ctx, version, part))(t), slice.Cut(files[i], part))
			listed, after := 0, store.Position{}
			for page := must.Get(db.Instances(ctx, version, store.InstanceFilter{}, after, 2))(t); len(page) > 0; {
				listed, after = listed+len(page), page[len(page)-1].Position
				page = must.Get(db.Instances(ctx, version, store.InstanceFilter{}, after, 2))(t)
			}
			must.Equal(t, int64(listed), version.Instances)
		}
		must.Equal(t, must.Get(db.Check(ctx, head))(t), nil)
	})
}

func TestAWriteStoresOnlyWhatChanged(t *testing.T) {
	db, name := labtest.Store(t, labtest.Database(t)), freshName()
	before := labtest.State(1, labtest.Resource{Name: "a", Value: "old", Keys: []string{"0", "1", "2"}}, labtest.Resource{Name: "b"})
	after := bytes.Replace(bytes.Replace(before, []byte(`"input":"old"`), []byte(`"input":"new"`), 1), []byte(`"serial":1`), []byte(`"serial":2`), 1)
	for _, text := range [][]byte{before, after} {
		must.Get(db.Write(t.Context(), name, labtest.Parse(t, text), writer))(t)
	}
	table := must.Get(db.RunSQL(t.Context(), `SELECT (SELECT count(*) FROM kld.instances), (SELECT count(*) FROM kld.resources)`, false, "test"))(t)
	must.Equal(t, fmt.Sprintf("%s", table.Rows), "[[5 3]]")
}

func TestSavesOfASlice(t *testing.T) {
	db, name, ctx := labtest.Store(t, labtest.Database(t)), freshName(), t.Context()
	resources := func(app, hub string) []labtest.Resource {
		return []labtest.Resource{{Name: "app", Value: app}, {Name: "hub", Value: hub}}
	}
	base := must.Get(db.Write(ctx, name, labtest.Parse(t, labtest.State(5, append(resources("0", "0"), labtest.Resource{Name: "other", Value: "0"})...)), writer))(t)
	block := func(name string) slice.Selection {
		return slice.Selection{Blocks: []addr.Block{addr.Module{}.Block(addr.Managed, "terraform_data", name)}}
	}
	claim := model.Claim{ID: uuid.New(), Mode: model.Reduced, Version: base.Number, Commit: base.Commit, Serial: 5, Writes: block("app"), Reads: block("hub")}
	for range 2 {
		must.OK(t, db.BeginApply(ctx, name, store.ApplyStart{Claim: claim, SecretHash: []byte("hash"), Lease: time.Minute}))
	}
	save := func(serial uint64, content ...labtest.Resource) error {
		file := labtest.Parse(t, labtest.State(0, content...))
		file.Header = file.Header.With(slice.Lineage(claim.ID), serial)
		return db.SaveSlice(ctx, name, claim.ID, file, model.Caller{}, time.Minute)
	}
	requireHead := func(version int64, app string) {
		t.Helper()
		head := must.Get(db.Head(ctx, name))(t)
		must.Equal(t, []any{head.Number, head.Serial, head.Lineage}, []any{version, uint64(4 + version), "test"})
		must.Equal(t, labtest.Values(t, must.Get(db.ReadFile(ctx, head))(t).Bytes()), map[string]string{"app": app, "hub": "0", "other": "0"})
	}
	must.OK(t, db.SaveSlice(ctx, name, claim.ID, must.Get(db.ApplySlice(ctx, name, claim.ID))(t), model.Caller{}, time.Minute))
	requireHead(1, "0")
	must.OK(t, save(7, resources("2", "rewritten")...))
	must.OK(t, save(7, resources("2", "rewritten")...))
	must.OK(t, save(6, resources("late retry", "0")...))
	requireHead(2, "2")
	must.Fail(t, save(8, append(resources("3", "0"), labtest.Resource{Name: "surprise"})...), "terraform_data.surprise", "was kept")
	requireHead(2, "2")
}

// Example needs a database, so it cannot run by itself.
func TestTheExampleRuns(t *testing.T) {
	part := must.Get(storeAndSlice(t.Context(), labtest.Database(t)))(t)

	var addresses []string
	for _, resource := range part.Resources {
		addresses = append(addresses, resource.Addr.String())
	}
	must.Equal(t, addresses, []string{"aws_subnet.a", "aws_vpc.main"})
}
