# The ledger in PostgreSQL, in place of Redis:
#   docker compose --file docker-compose.yml --file deploy/compose.postgres.yml up --build

x-role: &role
  environment:
    CLEANSTRETCH_LEDGER: postgresql://cleanstretch@postgres:5432/cleanstretch
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-a-public-password-for-the-demo-only}
  depends_on:
    postgres: {condition: service_healthy}

services:
  gateway: *role
  worker: *role
  web: *role

  redis:
    profiles: [redis] # so that it does not start

  postgres:
    image: postgres:18.6-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: cleanstretch
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cleanstretch]
      interval: 5s
      start_period: 60s

volumes:
  postgres:
