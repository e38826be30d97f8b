# The hubsync image: Node and the bundled agent, with no node_modules.

FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Without scripts, `prepare` does not build yet, so this layer outlives changes to the source.
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY .config/build.js .config/
COPY src src
RUN npm run build
RUN mkdir bin \
  && printf '#!/bin/sh\nexec node /app/dist/hubsync.js "$@"\n' > bin/hubsync \
  && chmod 755 bin/hubsync \
  && ln -s hubsync bin/k8s-bigip-ctlr

FROM node:24-slim
WORKDIR /app
ENV NODE_ENV=production PATH=/app/bin:$PATH
COPY package.json LICENSE ./
COPY fixtures/demo fixtures/demo
COPY --from=build /app/dist dist
# `hubsync` is for `kubectl exec`. CIS's chart sets /app/bin/k8s-bigip-ctlr as the container's command.
COPY --from=build /app/bin bin
# Numeric, so that the kubelet can check runAsNonRoot. The files belong to root, and any user can run them.
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["node", "dist/hubsync.js"]
