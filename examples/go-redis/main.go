// Usage: go run . HOST PORT [cluster]
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	address := net.JoinHostPort(os.Args[1], os.Args[2])
	var client redis.UniversalClient
	if len(os.Args) > 3 && os.Args[3] == "cluster" {
		client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}})
	} else {
		client = redis.NewClient(&redis.Options{Addr: address})
	}
	defer client.Close()

	if err := run(context.Background(), client); err != nil {
		log.Fatal(err)
	}
}

// next retries for a minute, which outlasts a lost replica. The request's id makes every try get the same number.
func next(ctx context.Context, client redis.UniversalClient, requestID string, args ...any) *redis.Cmd {
	command := slices.Concat([]any{"SEQNO.NEXT"}, args, []any{"ONCE", requestID, 600})
	deadline := time.Now().Add(time.Minute)
	for {
		reply := client.Do(ctx, command...)
		// A cluster client whose own retries run out during a slot's move may report the redirection.
		passing := redis.HasErrorPrefix(reply.Err(), "TRYAGAIN") || redis.HasErrorPrefix(reply.Err(), "ASK")
		if !passing || time.Now().After(deadline) {
			return reply
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func run(ctx context.Context, client redis.UniversalClient) error {
	number, err := next(ctx, client, "request-1", "ORD%Y%m%d", 6, 86400).Text()
	if err != nil {
		return err
	}
	fmt.Println("number", number)

	batch, err := next(ctx, client, "request-2", "ORD%Y%m%d", 6, 86400, "COUNT", 3).StringSlice()
	if err != nil {
		return err
	}
	fmt.Println("batch", strings.Join(batch, " "))

	number, err = next(ctx, client, "request-1", "ORD%Y%m%d", 6, 86400).Text()
	if err != nil {
		return err
	}
	fmt.Println("again", number)

	// One digit has no room for ten tickets.
	err = next(ctx, client, "request-3", "DESK%Y%m%d", 1, 86400, "COUNT", 10).Err()
	if redis.HasErrorPrefix(err, "SEQFULL") {
		fmt.Println("refused", err)
		return nil
	}
	return err
}
