package store_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"kld/pkg/addr"
	"kld/pkg/closure"
	"kld/pkg/model"
	"kld/pkg/slice"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// This file imports nothing internal, as a program in another module could not.

const exampleState = `{"version": 4, "serial": 1, "lineage": "example", "resources": [
	{"mode": "managed", "type": "aws_vpc", "name": "main", "instances": [{}]},
	{"mode": "managed", "type": "aws_subnet", "name": "a", "instances": [{"dependencies": ["aws_vpc.main"]}]},
	{"mode": "managed", "type": "aws_s3_bucket", "name": "logs", "instances": [{}]}]}`

// Store a state, and read back only a subnet and what it depends on.
func Example() {
	part, err := storeAndSlice(context.Background(), os.Getenv("KLD_DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	for _, resource := range part.Resources {
		fmt.Println(resource.Addr)
	}
}

func storeAndSlice(ctx context.Context, url string) (*statefile.File, error) {
	db, err := store.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	defer db.Close()

	file, err := statefile.Read(strings.NewReader(exampleState), statefile.Limits{})
	if err != nil {
		return nil, err
	}
	name := model.StateName{Environment: "default", Name: "example"}
	head, err := db.Write(ctx, name, file, store.Writer{Actor: "example"})
	if err != nil {
		return nil, err
	}

	graph, err := db.LoadGraph(ctx, head)
	if err != nil {
		return nil, err
	}
	subnet := addr.Module{}.Block(addr.Managed, "aws_subnet", "a")
	var needed slice.Selection
	for _, member := range graph.Closure(closure.Query{From: []addr.Target{subnet.Target()}}).Members {
		needed.Blocks = append(needed.Blocks, member.Block)
	}

	return db.ReadPart(ctx, head, needed)
}
