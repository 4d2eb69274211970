// Checks a checkpoint and proofs, given as JSON on standard input, with Go's own verifiers.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type input struct {
	Key, Note  string
	Inclusions []struct {
		Index  int64
		Leaf   []byte
		Hashes []tlog.Hash
	}
	Consistencies []struct {
		Note   string
		Hashes []tlog.Hash
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open(key, signed string) (int64, tlog.Hash) {
	verifier, err := note.NewVerifier(key)
	check(err)
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	check(err)
	lines := strings.Split(opened.Text, "\n")
	size, err := strconv.ParseInt(lines[1], 10, 64)
	check(err)
	root, err := tlog.ParseHash(lines[2])
	check(err)
	return size, root
}

func main() {
	var in input
	check(json.NewDecoder(os.Stdin).Decode(&in))
	size, root := open(in.Key, in.Note)
	for _, each := range in.Inclusions {
		check(tlog.CheckRecord(each.Hashes, size, root, each.Index, tlog.RecordHash(each.Leaf)))
	}
	for _, each := range in.Consistencies {
		oldSize, oldRoot := open(in.Key, each.Note)
		check(tlog.CheckTree(each.Hashes, size, root, oldSize, oldRoot))
	}
	fmt.Println(len(in.Inclusions), len(in.Consistencies))
}
