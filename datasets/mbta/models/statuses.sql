SELECT DISTINCT current_status AS status
FROM {{ changed('vehicles_data_history') }} AS h
WHERE current_status IS NOT NULL
