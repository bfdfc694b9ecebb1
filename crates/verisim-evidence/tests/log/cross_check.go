// Checks a log's checkpoints and proofs with Go's transparency log packages.
// Standard input is a JSON list with one entry for each size of the log, from 1.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type proof struct {
	Hashes   []tlog.Hash
	Envelope struct{ Payload []byte }
}

type entry struct {
	Note, Key              string
	Inclusion, Consistency []proof
}

// tree is Go's own tree over the same events.
type tree struct {
	stored, roots []tlog.Hash
}

func (t *tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, index := range indexes {
		hashes = append(hashes, t.stored[index])
	}
	return hashes, nil
}

func (t *tree) add(event []byte) error {
	index := int64(len(t.roots))
	hashes, err := tlog.StoredHashes(index, event, t)
	if err != nil {
		return err
	}
	t.stored = append(t.stored, hashes...)
	root, err := tlog.TreeHash(index+1, t)
	t.roots = append(t.roots, root)
	return err
}

func (t *tree) checkNote(e entry) error {
	verifier, err := note.NewVerifier(e.Key)
	if err != nil {
		return err
	}
	opened, err := note.Open([]byte(e.Note), note.VerifierList(verifier))
	if err != nil {
		return err
	}
	size := len(t.roots)
	if opened.Text != fmt.Sprintf("%s\n%d\n%s\n", verifier.Name(), size, t.roots[size-1]) {
		return errors.New("another checkpoint: " + strings.ReplaceAll(opened.Text, "\n", " "))
	}
	return nil
}

func (t *tree) check(e entry) error {
	if err := t.add(e.Inclusion[len(t.roots)].Envelope.Payload); err != nil {
		return err
	}
	size := int64(len(t.roots))
	root := t.roots[size-1]
	for index, p := range e.Inclusion {
		leaf := tlog.RecordHash(p.Envelope.Payload)
		if err := tlog.CheckRecord(p.Hashes, size, root, int64(index), leaf); err != nil {
			return fmt.Errorf("inclusion of %d: %w", index, err)
		}
	}
	for index, p := range e.Consistency {
		if err := tlog.CheckTree(p.Hashes, size, root, int64(index+1), t.roots[index]); err != nil {
			return fmt.Errorf("consistency with %d: %w", index+1, err)
		}
	}
	return t.checkNote(e)
}

func main() {
	log.SetFlags(0)
	var entries []entry
	if err := json.NewDecoder(os.Stdin).Decode(&entries); err != nil {
		log.Fatal(err)
	}
	var t tree
	var inclusions, consistencies int
	for index, e := range entries {
		if err := t.check(e); err != nil {
			log.Fatalf("size %d: %v", index+1, err)
		}
		inclusions += len(e.Inclusion)
		consistencies += len(e.Consistency)
	}
	fmt.Printf("%d checkpoints, %d inclusion proofs, %d consistency proofs\n", len(entries), inclusions, consistencies)
}
