# Sends each paid order to a shipping API. Copy it to pipelines/, put SHIPPING_TOKEN and SHOP_SECRET in .env, and run:
#   qanat up
# Add this trigger to qanat.yaml. It lists each input, so that a delivery cannot choose where the token is sent:
#   triggers:
#     - pipeline: ship_order
#       webhook: orders
#       secret_env: SHOP_SECRET
#       if: get(ctx, 'status') == 'paid'
#       input: {order: !expr ctx.id, address: !expr ctx.address, api: "https://shipping.example.com"}
pipeline: ship_order
description: Books a shipment for an order.
inputs:
  order: {type: number}
  address: {type: string}
  api: {type: string}
steps:
  - tool:
      name: web__fetch
      args:
        url: !expr api + '/shipments'
        bearer: !secret SHIPPING_TOKEN
        json: !expr "{reference: order, address: address}"
        # Qanat's own key is different in each run. With this key, an API that supports it ships each order once.
        headers: !expr "{'Idempotency-Key': 'order-' + str(order)}"
      idempotent: true
      retry: {attempts: 4, delay: 1s}
      timeout: 30s
  - transform: {value: "{order: order, shipment: parse_json(pipe.content)}"}
