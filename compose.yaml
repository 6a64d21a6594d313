# Set DATABASE_PASSWORD in .env, then: docker compose run --rm lockgate run
services:
  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_DB: warehouse
      POSTGRES_USER: lockgate
      POSTGRES_PASSWORD: &password ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD in .env}
    healthcheck:
      # Over TCP, because a temporary server answers on the socket while the database is being made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lockgate, --dbname=warehouse]
      interval: 5s
      timeout: 5s
      retries: 12
    ports: ["127.0.0.1:5432:5432"]
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]

  lockgate:
    build: .
    init: true
    depends_on:
      postgres: {condition: service_healthy}
    # The sources' secrets.
    env_file: .env
    environment:
      LOCKGATE_DATABASE: postgresql://lockgate@postgres/warehouse
      # Outside the URL, it needs no percent-encoding.
      PGPASSWORD: *password
    volumes: ["logs:/workspace/logs"]

volumes:
  database:
  logs:
