SELECT id AS order_id, customer_id, placed, status, total FROM {{ ref('orders') }}
