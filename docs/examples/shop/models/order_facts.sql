SELECT order_id, customer_id, placed, status, total, {{ round('coalesce(sum(amount), 0)', 2) }} AS paid
FROM {{ ref('stg_orders') }} LEFT JOIN {{ ref('stg_payments') }} USING (order_id)
GROUP BY order_id, customer_id, placed, status, total
