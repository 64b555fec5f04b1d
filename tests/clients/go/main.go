// Enqueue with pgx.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

// placeOrder returns the entry's id, or nil for a duplicate.
func placeOrder(ctx context.Context, tx pgx.Tx, order string) (id *int64, err error) {
	if _, err = tx.Exec(ctx, "INSERT INTO orders VALUES ($1) ON CONFLICT DO NOTHING", order); err != nil {
		return nil, err
	}
	err = tx.QueryRow(ctx, "SELECT outbox.enqueue('orders', $1, key => $2, idempotency_key => $3)",
		map[string]string{"order": order}, order, "create/"+order).Scan(&id)
	return id, err
}

func main() {
	ctx, changedMind := context.Background(), errors.New("changed our mind")
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	for _, order := range []string{"kept", "kept", "rolled-back"} {
		err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			id, err := placeOrder(ctx, tx, order)
			switch {
			case err != nil:
				return err
			case order == "rolled-back":
				return changedMind
			case id == nil:
				fmt.Println("duplicate")
			default:
				fmt.Println("enqueued")
			}
			return nil
		})
		if err != nil && !errors.Is(err, changedMind) {
			log.Fatal(err)
		}
	}
}
