# A service that profiles itself. Build it from the root of the checkout:
#
#   docker build -f examples/docker/Dockerfile -t cart .
#   docker run --rm -v "$PWD:/profiles" cart
#
# Docker forbids perf_event_open, so jitlens takes its timer engine. It needs no capability.

FROM golang:1.26 AS jitlens
COPY . /src
RUN CGO_ENABLED=0 go build -C /src -o /jitlens ./cmd/jitlens

FROM eclipse-temurin:25-jdk AS app
COPY examples/cart/src/main/java /src
RUN javac -g -d /app /src/com/acme/Cart.java

FROM eclipse-temurin:25-jre
COPY --from=jitlens /jitlens /usr/local/bin/jitlens
COPY --from=app /app /app
WORKDIR /profiles
CMD ["jitlens", "record", "--", "java", "-cp", "/app", "com.acme.Cart", "10"]
