# SQLITE_FOLDER=/var/lib/documents rowbridge run shop.yaml --plugin sqlite.js
connections:
  shop: { url: "${env:SHOP_URL}" }
  documents: { url: "sqlite:///shop" }

pipelines:
  items:
    source: { connection: shop }
    target: { connection: documents }
    rules:
      - from: "${env:SHOP_DATABASE}.items"
        options: { collection: items }
