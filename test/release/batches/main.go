// Command batches prints the records of a result as JSON. It is built once in
// the last release and once in this tree, to compare what each reads.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/gpuspin/gpuspin/results"
)

func main() {
	result, err := results.Read(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var batches []json.RawMessage
	for batch, err := range result.Batches() {
		if err != nil {
			log.Fatal(err)
		}
		// The reader may reuse the batch, so it is encoded at once.
		text, err := json.Marshal(batch)
		if err != nil {
			log.Fatal(err)
		}
		batches = append(batches, text)
	}
	if err := json.NewEncoder(os.Stdout).Encode(batches); err != nil {
		log.Fatal(err)
	}
}
