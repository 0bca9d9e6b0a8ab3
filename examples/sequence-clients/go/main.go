// Prints one ID, and then a batch of five.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	sequencev1 "ids/gen/rowbridge/sequence/v1"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	token := os.Getenv("SEQUENCE_TOKEN")
	if len(os.Args) != 2 || token == "" {
		return errors.New("usage: SEQUENCE_TOKEN=TOKEN ids HOST:PORT")
	}
	connection, err := grpc.NewClient(os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer connection.Close()
	sequence := sequencev1.NewSequenceServiceClient(connection)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	one, err := sequence.NextId(ctx, &sequencev1.NextIdRequest{Token: token})
	if err != nil {
		return err
	}
	fmt.Println(one.Id)

	batch, err := sequence.NextIds(ctx, &sequencev1.NextIdsRequest{Token: token, Count: 5})
	if err != nil {
		return err
	}
	for _, id := range batch.Ids {
		fmt.Println(id)
	}
	return nil
}
